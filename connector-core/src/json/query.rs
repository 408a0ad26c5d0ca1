//! A JSONPath, checked against the types of RFC 9535. jsonpath-rust parses it.
//!
//! That crate's evaluator is not used: it compares numbers as floats and objects in key order, and misreads a filter
//! inside a filter.

use std::cmp::Ordering;

use jsonpath_rust::parser::model::{self as parsed, Comparable, Comparison, FilterAtom, FnArg, TestFunction};
use jsonpath_rust::parser::parse_json_path;
use regex::Regex;

use super::Node;

#[derive(Debug, Clone)]
pub(super) struct Segment {
    /// It is written after `..`.
    pub(super) descends: bool,
    pub(super) selectors: Vec<Selector>,
}

#[derive(Debug, Clone)]
pub(super) enum Selector {
    Name(String),
    Index(i64),
    Slice(Option<i64>, Option<i64>, i64),
    Wildcard,
    /// `[*]` after a name, which takes a lone value as a list of one.
    Repeats,
    Filter(Test),
}

#[derive(Debug, Clone)]
pub(super) enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Exists(Inner),
    /// It holds if the two are in one of these orders.
    Compare(Box<[Operand; 2]>, &'static [Ordering]),
    Search {
        text: Operand,
        pattern: Pattern,
        is_whole: bool,
    },
}

/// A path inside a filter.
#[derive(Debug, Clone)]
pub(super) struct Inner {
    pub(super) from_root: bool,
    pub(super) segments: Vec<Segment>,
}

#[derive(Debug, Clone)]
pub(super) enum Operand {
    Literal(Node<'static>),
    /// What the path finds, if that is one value.
    Value(Inner),
    Count(Inner),
    Length(Box<Operand>),
}

#[derive(Debug, Clone)]
pub(super) enum Pattern {
    Fixed(Regex),
    Found(Operand),
}

impl Test {
    /// The paths from `@` whose values it compares.
    pub(super) fn compared(&self) -> Vec<&[Segment]> {
        let operands = match self {
            Self::Any(tests) | Self::All(tests) => return tests.iter().flat_map(Self::compared).collect(),
            Self::Not(test) => return test.compared(),
            Self::Exists(_) => &[],
            Self::Compare(operands, _) => &operands[..],
            Self::Search { text, .. } => std::slice::from_ref(text),
        };
        let paths = operands.iter().filter_map(|operand| match operand {
            Operand::Value(Inner { from_root: false, segments }) => Some(&segments[..]),
            _ => None,
        });
        paths.collect()
    }
}

/// The error is the fix.
type Checked<T> = Result<T, &'static str>;

const SYNTAX: &str = "write it like $.a.b or $.a[0], and put a key that holds - / @ or a space in brackets: $['a-b']";
const TYPES: &str = "in its filter, compare what `length`, `count` and `value` give, leave `match` and `search` \
                     uncompared, and give these one value where they take one";

pub(super) fn parse(text: &str) -> Checked<Vec<Segment>> {
    let query = parse_json_path(text).map_err(|_| SYNTAX)?;
    Compiler { stars: bracketed_stars(text).into_iter() }.segments(&query.segments)
}

/// For each wildcard in turn, whether it stands in brackets. The parser does not keep that.
fn bracketed_stars(text: &str) -> Vec<bool> {
    let mut stars = Vec::new();
    let mut quote = None;
    let mut previous = '$';
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(_), '\\') => _ = letters.next(),
            (Some(open), _) => quote = (open != letter).then_some(open),
            (None, '"' | '\'') => quote = Some(letter),
            (None, '*') => stars.push(previous != '.'),
            _ => {}
        }
        previous = letter;
    }
    stars
}

struct Compiler {
    stars: std::vec::IntoIter<bool>,
}

impl Compiler {
    fn segments(&mut self, segments: &[parsed::Segment]) -> Checked<Vec<Segment>> {
        let mut compiled: Vec<Segment> = Vec::new();
        for segment in segments {
            let follows_name = compiled.last().is_some_and(|last| matches!(last.selectors[..], [Selector::Name(_)]));
            compiled.push(self.segment(segment, follows_name)?);
        }
        Ok(compiled)
    }

    fn segment(&mut self, segment: &parsed::Segment, follows_name: bool) -> Checked<Segment> {
        let selectors = match segment {
            parsed::Segment::Descendant(below) => return Ok(Segment { descends: true, ..self.segment(below, false)? }),
            parsed::Segment::Selector(only) => vec![self.selector(only, follows_name)?],
            parsed::Segment::Selectors(all) => all.iter().map(|it| self.selector(it, false)).collect::<Checked<_>>()?,
        };
        Ok(Segment { descends: false, selectors })
    }

    fn selector(&mut self, selector: &parsed::Selector, follows_name: bool) -> Checked<Selector> {
        Ok(match selector {
            parsed::Selector::Name(name) => Selector::Name(name.clone()),
            parsed::Selector::Index(index) => Selector::Index(*index),
            parsed::Selector::Slice(start, end, step) => Selector::Slice(*start, *end, step.unwrap_or(1)),
            parsed::Selector::Wildcard if self.stars.next() == Some(true) && follows_name => Selector::Repeats,
            parsed::Selector::Wildcard => Selector::Wildcard,
            parsed::Selector::Filter(filter) => Selector::Filter(self.filter(filter)?),
        })
    }

    fn filter(&mut self, filter: &parsed::Filter) -> Checked<Test> {
        let mut each = |filters: &[parsed::Filter]| filters.iter().map(|it| self.filter(it)).collect::<Checked<_>>();
        let (test, is_negated) = match filter {
            parsed::Filter::Or(filters) => (Test::Any(each(filters)?), false),
            parsed::Filter::And(filters) => (Test::All(each(filters)?), false),
            parsed::Filter::Atom(FilterAtom::Filter { expr, not }) => (self.filter(expr)?, *not),
            parsed::Filter::Atom(FilterAtom::Test { expr, not }) => (self.test(expr)?, *not),
            parsed::Filter::Atom(FilterAtom::Comparison(comparison)) => {
                let orders: &[Ordering] = match **comparison {
                    Comparison::Eq(..) | Comparison::Ne(..) => &[Ordering::Equal],
                    Comparison::Lt(..) => &[Ordering::Less],
                    Comparison::Lte(..) => &[Ordering::Less, Ordering::Equal],
                    Comparison::Gt(..) => &[Ordering::Greater],
                    Comparison::Gte(..) => &[Ordering::Greater, Ordering::Equal],
                };
                let (left, right) = comparison.vals();
                let operands = Box::new([self.comparable(left)?, self.comparable(right)?]);
                (Test::Compare(operands, orders), matches!(**comparison, Comparison::Ne(..)))
            }
        };
        Ok(if is_negated { Test::Not(Box::new(test)) } else { test })
    }

    fn test(&mut self, test: &parsed::Test) -> Checked<Test> {
        let parsed::Test::Function(function) = test else { return self.inner(test).map(Test::Exists) };
        let (TestFunction::Match(text, pattern) | TestFunction::Search(text, pattern)) = &**function else {
            return Err(TYPES);
        };
        let text = self.argument(text)?;
        let is_whole = matches!(**function, TestFunction::Match(..));
        let pattern = match self.argument(pattern)? {
            Operand::Literal(Node::Text(pattern)) => {
                Pattern::Fixed(regex(&pattern, is_whole).ok_or("correct the regular expression in its filter")?)
            }
            found => Pattern::Found(found),
        };
        Ok(Test::Search { text, pattern, is_whole })
    }

    fn inner(&mut self, test: &parsed::Test) -> Checked<Inner> {
        match test {
            parsed::Test::RelQuery(segments) => Ok(Inner { from_root: false, segments: self.segments(segments)? }),
            parsed::Test::AbsQuery(query) => Ok(Inner { from_root: true, segments: self.segments(&query.segments)? }),
            parsed::Test::Function(_) => Err(TYPES),
        }
    }

    fn comparable(&mut self, comparable: &Comparable) -> Checked<Operand> {
        let (from_root, steps) = match comparable {
            Comparable::Literal(value) => return literal(value),
            Comparable::Function(function) => return self.function(function),
            Comparable::SingularQuery(parsed::SingularQuery::Current(steps)) => (false, steps),
            Comparable::SingularQuery(parsed::SingularQuery::Root(steps)) => (true, steps),
        };
        let selectors = steps.iter().map(|step| match step {
            parsed::SingularQuerySegment::Index(index) => Selector::Index(*index),
            parsed::SingularQuerySegment::Name(name) => Selector::Name(name.clone()),
        });
        let segments = selectors.map(|selector| Segment { descends: false, selectors: vec![selector] }).collect();
        Ok(Operand::Value(Inner { from_root, segments }))
    }

    fn function(&mut self, function: &TestFunction) -> Checked<Operand> {
        match function {
            TestFunction::Length(value) => Ok(Operand::Length(Box::new(self.argument(value)?))),
            TestFunction::Count(FnArg::Test(path)) => self.inner(path).map(Operand::Count),
            TestFunction::Value(FnArg::Test(path)) => self.inner(path).map(Operand::Value),
            _ => Err(TYPES),
        }
    }

    /// An argument that must be one value.
    fn argument(&mut self, argument: &FnArg) -> Checked<Operand> {
        let is_singular = |path: &Inner| path.segments.iter().all(|segment| segment.step().is_some());
        match argument {
            FnArg::Literal(value) => literal(value),
            FnArg::Test(test) => match &**test {
                parsed::Test::Function(function) => self.function(function),
                path => Some(self.inner(path)?).filter(is_singular).map(Operand::Value).ok_or(TYPES),
            },
            FnArg::Filter(_) => Err(TYPES),
        }
    }
}

fn literal(literal: &parsed::Literal) -> Checked<Operand> {
    Ok(Operand::Literal(match literal {
        parsed::Literal::Int(number) => Node::Number(number.to_string().into()),
        // From here on a float has lost the last digits that were written.
        parsed::Literal::Float(number) if number.abs() >= 2_f64.powi(53) => {
            return Err("give its filter a shorter number");
        }
        parsed::Literal::Float(number) => Node::Number(format!("{number:e}").into()),
        parsed::Literal::String(text) => text.as_str().into(),
        parsed::Literal::Bool(value) => Node::Bool(*value),
        parsed::Literal::Null => Node::Null,
    }))
}

/// In the patterns of RFC 9485 a dot matches neither line ending, which is what the flag `R` says.
pub(super) fn regex(pattern: &str, is_whole: bool) -> Option<Regex> {
    Regex::new(&if is_whole { format!(r"(?R)\A(?:{pattern})\z") } else { format!("(?R){pattern}") }).ok()
}
