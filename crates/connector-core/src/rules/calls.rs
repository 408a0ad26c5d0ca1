use std::collections::HashMap;

use crate::model::Record;

/// Cuts a batch into calls, in the order of their first members.
///
/// Records in doubt go as the call that they were in. Any other that has spent an attempt goes alone. The rest fill
/// calls of `call_size`.
pub(crate) fn plan_calls<T>(batch: Vec<T>, call_size: usize, record: impl Fn(&T) -> &Record) -> Vec<Vec<T>> {
    let mut calls: Vec<Vec<T>> = Vec::new();
    let mut open = HashMap::new();
    for member in batch {
        let Record { in_doubt, attempts, call, .. } = *record(&member);
        if attempts > 0 && !in_doubt {
            calls.push(vec![member]);
            continue;
        }
        let group = call.filter(|_| in_doubt);
        match open.get(&group).and_then(|&at: &usize| calls.get_mut(at)).filter(|call| call.len() < call_size) {
            Some(call) => call.push(member),
            None => {
                open.insert(group, calls.len());
                calls.push(vec![member]);
            }
        }
    }
    calls
}
