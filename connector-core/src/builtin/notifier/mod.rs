//! The built-in ways to send an alert.

#[cfg(feature = "smtp")]
mod mail;
#[cfg(feature = "http")]
mod webhook;

#[cfg(feature = "smtp")]
pub(crate) use mail::Mail;
#[cfg(feature = "http")]
pub(crate) use webhook::Webhook;
