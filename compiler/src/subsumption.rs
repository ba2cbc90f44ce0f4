//! Finds the first earlier rule that makes another one redundant, without trying them all.

use std::collections::HashMap;
use std::hash::Hash;

use lane_guard_table::{Condition, Operands, ReadOnly};

/// Rules in the order that they were added. Each is filed under keys, of which any rule that it subsumes has one.
pub struct Index<K, R> {
    rules: Vec<R>,
    /// Under `None` are those that need no key.
    filed: HashMap<Option<K>, Vec<usize>>,
}

impl<K, R> Default for Index<K, R> {
    fn default() -> Self {
        Index { rules: Vec::new(), filed: HashMap::new() }
    }
}

impl<K: Copy + Eq + Hash, R> Index<K, R> {
    /// Any of the `choices` of keys would do, so the least used is taken.
    fn add(&mut self, rule: R, choices: impl Iterator<Item = Vec<K>>) {
        let uses =
            |keys: &Vec<K>| keys.iter().filter_map(|key| self.filed.get(&Some(*key))).map(Vec::len).sum::<usize>();
        let keys = choices.min_by_key(uses).map_or(vec![None], |keys| keys.into_iter().map(Some).collect());
        keys.into_iter().for_each(|key| self.filed.entry(key).or_default().push(self.rules.len()));
        self.rules.push(rule);
    }

    fn first(&self, keys: impl Iterator<Item = K>, subsumes: impl Fn(&R) -> bool) -> Option<&R> {
        let lists = keys.map(Some).chain([None]).filter_map(|key| self.filed.get(&key));
        lists.filter_map(|list| list.iter().find(|at| subsumes(&self.rules[**at]))).min().map(|at| &self.rules[*at])
    }
}

/// The `read-only` rules of one name, each with a `T`.
pub type ReadOnlyRules<'a, T> = Index<&'a String, (&'a ReadOnly, T)>;

impl<'a, T: Copy> ReadOnlyRules<'a, T> {
    pub fn add_rule(&mut self, rule: &'a ReadOnly, value: T) {
        self.add((rule, value), rule.except.iter().map(|option| vec![option]));
    }

    /// The first that holds for every command line that `narrow` holds for.
    pub fn wider_rule(&self, narrow: &'a ReadOnly) -> Option<T> {
        let admits_all = |(wide, _): &(&ReadOnly, T)| wide.except.iter().all(|option| narrow.except.contains(option));
        self.first(narrow.except.iter(), admits_all).map(|(_, value)| *value)
    }
}

/// The `operands` lines of one name, each with a `T`.
pub type OperandLines<'a, T> = Index<&'a Condition, (&'a Operands, T)>;

impl<'a, T: Copy> OperandLines<'a, T> {
    pub fn add_line(&mut self, line: &'a Operands, value: T) {
        let when = line.conditions.when.iter().map(|group| group.iter().collect());
        self.add((line, value), when.chain(line.conditions.unless.iter().map(|member| vec![member])));
    }

    /// The first that fits whenever `narrow` does.
    pub fn wider_line(&self, narrow: &'a Operands) -> Option<T> {
        let keys = narrow.conditions.when.iter().filter_map(|group| group.first()).chain(&narrow.conditions.unless);
        self.first(keys, |(wide, _)| fits_all_of(wide, narrow)).map(|(_, value)| *value)
    }
}

fn fits_all_of(wide: &Operands, narrow: &Operands) -> bool {
    let fewest = |line: &Operands| line.roles.len() - usize::from(line.repeated.is_some());
    let fits_count = match wide.repeated {
        Some(_) => fewest(wide) <= fewest(narrow),
        None => narrow.repeated.is_none() && fewest(wide) == fewest(narrow),
    };
    let (wide, narrow) = (&wide.conditions, &narrow.conditions);
    let is_implied = |group: &Vec<_>| narrow.when.iter().any(|own| own.iter().all(|member| group.contains(member)));
    fits_count && wide.when.iter().all(is_implied) && wide.unless.iter().all(|member| narrow.unless.contains(member))
}
