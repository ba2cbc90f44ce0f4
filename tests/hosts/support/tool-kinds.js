// What each host's tools can do to a lane. The kinds are model-labelled, from the hosts' schemas and source.
//
// judged      the hook decides on it
// throughCalls  it runs other tools or agents, whose calls come to the hook or stay in the fence
// ownFiles    it writes only in the host's own directories, at paths that the agent does not choose
// noWrites    it writes no file on this machine
// beyond      it drives a program outside the fence, and the host's page lists that as a limit

export const TOOL_KINDS = {
  claude: {
    judged: `Agent Artifact Bash CronCreate CronDelete Edit EnterWorktree ExitWorktree Mcp Monitor NotebookEdit Read Skill
      Workflow Write`,
    throughCalls: "ScheduleWakeup SendMessage",
    ownFiles: "ExitPlanMode Projects ReadMcpResource TaskCreate TaskUpdate TodoWrite WebFetch",
    noWrites: `AskUserQuestion CronList DeferredToolPlaceholder EnterPlanMode Glob Grep ListAgents ListMcpResources
      OfferChromeSetup ProposeGoal ProposeSkills PushNotification ReadMcpResourceDir ReadNotifications RefreshMcpTools
      RemoteTrigger ReportFindings ShowOnboardingRolePicker TaskGet TaskList TaskStop ToolSearch WebSearch`,
  },
  codex: {
    judged: "apply_patch exec_command",
    throughCalls: "exec followup_task send_message spawn_agent write_stdin",
    noWrites: `interrupt_agent list_agent_models list_agents list_mcp_resource_templates list_mcp_resources
      read_mcp_resource request_user_input_async send_message_to_user_async sleep tool_search view_image wait wait_agent
      web_search`,
  },
  gemini: {
    judged: "replace run_shell_command write_file",
    throughCalls: "invoke_agent",
    noWrites: `activate_skill ask_user complete_task get_internal_docs glob google_web_search grep_search
      list_background_processes list_directory list_mcp_resources read_background_output read_file read_many_files
      read_mcp_resource take_snapshot tracker_get_task tracker_list_tasks tracker_visualize update_topic web_fetch
      write_todos`,
    ownFiles: "enter_plan_mode exit_plan_mode tracker_add_dependency tracker_create_task tracker_update_task",
  },
  opencode: {
    judged: "apply_patch bash edit write",
    throughCalls: "execute task",
    noWrites: "glob grep lsp plan_exit question read skill todowrite webfetch websearch",
  },
  openclaw: {
    judged: `apply_patch automations edit exec file_write gateway github_publish lobster nodes openclaw plugins process
      sessions_send sessions_spawn terminal write`,
    throughCalls: "llm-task subagents suggest_task",
    ownFiles: `canvas create_goal dashboard dir_fetch dismiss_task file_fetch heartbeat_respond image_generate intent
      music_generate progress_card secrets sessions show_widget skill_workshop talk_voice theme tts update_goal
      video_generate transcripts wiki_apply wiki_lint
      workboard_attachment_add workboard_attachment_delete workboard_attachment_read workboard_block
      workboard_board_archive workboard_board_create workboard_board_delete workboard_boards workboard_claim
      workboard_comment workboard_complete workboard_create workboard_decompose workboard_dispatch workboard_heartbeat
      workboard_link workboard_list workboard_move workboard_notify_advance workboard_notify_events
      workboard_notify_list workboard_notify_subscribe workboard_notify_unsubscribe workboard_promote workboard_proof
      workboard_protocol_violation workboard_read workboard_reassign workboard_reclaim workboard_release
      workboard_runs workboard_specify workboard_stats workboard_unblock workboard_worker_log`,
    noWrites: `agents_list agents_wait ask_user code_execution conversations_list conversations_send conversations_turn
      crabbox dir_list get_goal github_identity_status ls memory_get memory_search message mobile_ui node_inference
      onepassword pdf portal read screen session_status sessions_history sessions_list sessions_search sessions_yield
      view_image web_fetch web_search wiki_get wiki_search wiki_status x_search airlock_run`,
    beyond: "browser computer",
  },
};
