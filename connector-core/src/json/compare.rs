//! Comparing values by what they mean: numbers to their last digit, and objects in any order.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Node;
use super::node::is_same;

/// Up to here, comparing every pair of keys is quicker than sorting them.
const FEW_KEYS: usize = 24;

impl<'a> Node<'a> {
    /// `None` for values that differ and have no order.
    pub(super) fn compare(&self, other: &Node<'_>) -> Option<Ordering> {
        let are_equal = match (self, other) {
            (Self::Number(left), Node::Number(right)) => return Some(compare_numbers(left, right)),
            (Self::Text(left), Node::Text(right)) => return Some(left.as_ref().cmp(right)),
            (Self::Null, Node::Null) => true,
            (Self::Bool(left), Node::Bool(right)) => left == right,
            (Self::List(left), Node::List(right)) => {
                left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left.means(right))
            }
            (Self::Object(left), Node::Object(right)) => {
                left.len() == right.len()
                    && (self.sorted().iter().zip(other.sorted()))
                        .all(|(left, right)| left.0 == right.0 && left.1.means(&right.1))
            }
            _ => false,
        };
        are_equal.then_some(Ordering::Equal)
    }

    fn means(&self, other: &Node<'_>) -> bool {
        self.compare(other) == Some(Ordering::Equal)
    }

    /// The members by key, and those of one key as they came.
    pub(super) fn sorted(&self) -> Vec<&(Cow<'a, str>, Self)> {
        // Most keys differ in their first bytes, which compare faster as a number.
        let start =
            |key: &str| key.bytes().zip((0..8).rev()).map(|(byte, at)| u64::from(byte) << (8 * at)).sum::<u64>();
        let mut members = Vec::from_iter(self.members().iter().map(|member| (start(&member.0), member)));
        members.sort_by(|left, right| left.0.cmp(&right.0).then_with(|| left.1.0.cmp(&right.1.0)));
        members.into_iter().map(|(_, member)| member).collect()
    }

    /// A key, at any depth, that one object has twice with different values.
    pub(crate) fn contested_key(&self) -> Option<&str> {
        let members = self.members();
        let repeats = |nth: usize| members[..nth].iter().any(|(key, _)| is_same(key, &members[nth].0));
        if members.len() > FEW_KEYS || (1..members.len()).any(repeats) {
            let differ = |pair: &&[&(_, Self)]| pair[0].0 == pair[1].0 && !pair[0].1.means(&pair[1].1);
            if let Some(pair) = self.sorted().windows(2).find(differ) {
                return Some(&pair[0].0);
            }
        }
        self.children().filter(|child| matches!(child, Self::List(_) | Self::Object(_))).find_map(Self::contested_key)
    }
}

/// The order of two JSON numbers of any length.
pub(crate) fn compare_numbers(left: &str, right: &str) -> Ordering {
    let (sign, left) = scientific(left);
    let (other_sign, right) = scientific(right);
    sign.cmp(&other_sign).then_with(|| if sign < 0 { right.cmp(&left) } else { left.cmp(&right) })
}

/// The sign, then the power of ten and the significant digits.
fn scientific(number: &str) -> (i8, (i64, String)) {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i64::MIN } else { i64::MAX });
    let magnitude = mantissa.trim_start_matches('-');
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_start_matches('0');
    let power = exponent.saturating_add(significant.len() as i64 - fraction.len() as i64);
    match significant.trim_end_matches('0') {
        "" => (0, (0, String::new())),
        digits => (if number.starts_with('-') { -1 } else { 1 }, (power, digits.to_owned())),
    }
}
