//! The admin API, the Admin UI and the metrics.

mod acts;
mod api;
mod browser;
mod editor;
mod finding;
mod health;
mod lookups;
mod metrics;
mod operator_tasks;
mod pages;
mod routes;
mod sign_in;
mod site;
mod storage;
mod trust;
mod uploader;
mod withdrawals;
