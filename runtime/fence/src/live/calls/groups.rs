//! Calls in which the command takes itself for the leader of its process group.
//!
//! Without the fence it would be, wherever the front is. `timeout` and interactive shells then make a group of their
//! own and expect to keep the terminal, and scripts clean up with `kill -- -$$`.

use std::io::{PipeReader, PipeWriter, Read};

use rustix::io::Result;
use rustix::process::Pid;

use super::super::listener::Reply;
use super::super::processes::{Event, signals};
use super::Server;
use crate::best_effort;

pub struct Leader {
    pub command: Pid,
    pub front: Pid,
    pub events: PipeWriter,
    /// Gives a byte when the front has handed the terminal over.
    pub lifeline: PipeReader,
}

impl Leader {
    fn is_in_fronts_group(&self) -> bool {
        signals::group_of(self.command.as_raw_pid()) == self.front.as_raw_pid()
    }
}

impl Server {
    /// `setpgid`, for a process that names itself.
    pub(super) fn lead_group(&mut self) -> Result<Reply> {
        let is_command = |leader: &&Leader| leader.command == self.caller.thread && leader.is_in_fronts_group();
        if let Some(leader) = self.shared.leader.as_ref().filter(is_command) {
            Event::Leading.send(&leader.events);
            best_effort((&leader.lifeline).read(&mut [0]));
        }
        Ok(Reply::Continue)
    }

    /// `kill`, of the group that has the command's id.
    pub(super) fn signal_group(&mut self, signal: i32) -> Result<Reply> {
        let may_signal = |leader: &&Leader| self.caller.has_our_ids() && leader.is_in_fronts_group();
        match self.shared.leader.as_ref().filter(may_signal) {
            Some(leader) => signals::try_send(-leader.front.as_raw_pid(), signal).map(|()| Reply::Value(0)),
            None => Ok(Reply::Continue),
        }
    }
}
