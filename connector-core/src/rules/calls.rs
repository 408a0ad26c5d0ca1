use std::collections::HashMap;

use crate::model::Record;

const MOST_TRIES_WHOLE: u32 = 4;

/// Whether a call with an unknown outcome goes again as it was, so that a receiver can know it by its id.
///
/// It does once, and when its records come back from dying in it. While the cause `seems_general` it goes on doing so,
/// but leaves each record an attempt to make alone.
pub(crate) fn repeats_whole(records: &[Record], seems_general: bool, max_attempts: u32) -> bool {
    let most = MOST_TRIES_WHOLE.min(max_attempts.saturating_sub(1));
    let goes_on = |tries| tries >= max_attempts || (seems_general && tries < most);
    records.iter().all(|record| !record.has_failed() || (records.len() > 1 && goes_on(record.attempts + 1)))
}

/// Cuts a batch into calls, in the order of their first members.
///
/// Records in doubt go as the call that they were in. Any other that has failed goes alone. The rest fill
/// calls of `call_size`.
pub(crate) fn plan_calls<T>(batch: Vec<T>, call_size: usize, record: impl Fn(&T) -> &Record) -> Vec<Vec<T>> {
    let mut calls: Vec<Vec<T>> = Vec::new();
    let mut open = HashMap::new();
    for member in batch {
        let Record { in_doubt, category, call, .. } = *record(&member);
        if category.is_some() && !in_doubt {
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
