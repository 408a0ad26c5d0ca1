//! Takes records from webhooks, APIs and code, and delivers them to a registry with every one accounted for.
