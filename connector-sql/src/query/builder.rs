//! sea-orm's query builder, and the expressions that hold a statement to the index that it was written for.

use std::ops::RangeInclusive;

pub(super) use sea_orm::sea_query::BinOper::{Equal, GreaterThanOrEqual, SmallerThan, SmallerThanOrEqual};
use sea_orm::sea_query::{BinOper, Query, SelectStatement, SubQueryStatement};
pub(super) use sea_orm::sea_query::{Expr, ExprTrait, Func};
pub(super) use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use sea_orm::{Condition, DeleteMany, IntoSimpleExpr, UpdateMany};

pub(super) use connector_core::Result;
use connector_core::store::Order;

pub(super) use crate::db::{Number, Param, Session, conflict, from_row};

pub(super) fn select<E: EntityTrait>(_: E, columns: impl IntoIterator<Item = E::Column>) -> Select<E> {
    E::find().select_only().columns(columns)
}

pub(super) fn update<E: EntityTrait>(_: E, values: impl IntoIterator<Item = (E::Column, Expr)>) -> UpdateMany<E> {
    values.into_iter().fold(E::update_many(), |update, (column, value)| update.col_expr(column, value))
}

/// Sets these columns to NULL.
pub(super) fn clear<E: EntityTrait>(entity: E, columns: impl IntoIterator<Item = E::Column>) -> UpdateMany<E> {
    update(entity, columns.into_iter().map(|column| (column, Expr::null())))
}

pub(super) fn returning<E: EntityTrait>(mut delete: DeleteMany<E>, columns: &[E::Column]) -> DeleteMany<E> {
    QueryTrait::query(&mut delete).returning(Query::returning().columns(columns.iter().copied()));
    delete
}

pub(super) fn subquery(select: Select<impl EntityTrait>) -> Expr {
    SubQueryStatement::SelectStatement(select.into_query()).into()
}

/// Written into the text, because only then can a planner use a partial index or an index on an expression.
pub(super) fn literal(number: impl Number) -> Expr {
    Expr::Constant(number.stored())
}

/// A `LIMIT`, capped at what a database can take.
pub(super) fn at_most(rows: usize) -> u64 {
    rows.encode().unsigned_abs()
}

/// A comparison, or no condition if there is no value.
pub(super) fn optional(left: impl IntoSimpleExpr, test: BinOper, value: Option<impl Param>) -> Condition {
    Condition::all().add_option(value.map(|value| left.into_simple_expr().binary(test, value.stored())))
}

/// An integer column in a form that its own index does not serve.
pub(super) fn unindexed(column: impl ColumnTrait) -> Expr {
    column.into_expr().add(literal(0_i64))
}

/// See [`Dialect::indexed`](crate::db::Dialect::indexed).
pub(super) fn indexed(session: &Session<'_>, id: impl ColumnTrait) -> Expr {
    session.dialect().pick(id.into_expr(), unindexed(id))
}

/// The pipeline that an id belongs to, as the indexes hold it.
pub(super) fn pipeline_of(id: impl ColumnTrait) -> Expr {
    id.into_expr().right_shift(literal(40_i64))
}

pub(super) fn same(left: impl ColumnTrait, right: impl ColumnTrait) -> Expr {
    left.into_expr().eq(right.into_expr())
}

pub(super) fn within(left: impl IntoSimpleExpr, range: &RangeInclusive<impl Number>) -> Expr {
    left.into_simple_expr().between(range.start().stored(), range.end().stored())
}

/// See [`Dialect::one_of`](crate::db::Dialect::one_of).
pub(super) fn one_of(session: &Session<'_>, left: impl IntoSimpleExpr, numbers: &[impl Number]) -> Expr {
    let (test, list) = session.dialect().one_of(numbers.iter().copied());
    Expr::cust_with_exprs(session.dialect().placeholders(format!("? {test}")), [left.into_simple_expr(), list.into()])
}

/// A test against a subquery that runs once and first.
pub(super) fn in_subquery(session: &Session<'_>, column: impl ColumnTrait, select: SelectStatement) -> Expr {
    let test = session.dialect().pick("? IN (SELECT * FROM ?)", "$1 = ANY(ARRAY $2)");
    Expr::cust_with_exprs(test, [column.into_expr(), SubQueryStatement::SelectStatement(select).into()])
}

pub(super) fn direction(order: Order) -> sea_orm::Order {
    if order == Order::OldestFirst { sea_orm::Order::Asc } else { sea_orm::Order::Desc }
}

/// The part of a range of ids that comes after this one.
pub(super) fn after(ids: RangeInclusive<i64>, last_seen: Option<i64>, order: Order) -> RangeInclusive<i64> {
    let (first, last) = ids.into_inner();
    match (last_seen, order) {
        (None, _) => first..=last,
        (Some(seen), Order::OldestFirst) => Ord::max(first, seen.saturating_add(1))..=last,
        (Some(seen), Order::NewestFirst) => first..=Ord::min(last, seen.saturating_sub(1)),
    }
}
