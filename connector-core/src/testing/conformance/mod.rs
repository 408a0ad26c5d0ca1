//! The cases behind [`store_conformance!`](crate::store_conformance). Only that macro is promised to stay.

#![allow(missing_docs, reason = "a case's name says what it shows")]

pub mod documents;
pub mod erasure;
pub mod events;
pub mod installments;
pub mod intake;
pub mod leases;
pub mod moves;
pub mod queries;
pub mod retention;
mod support;
pub mod withdrawals;

pub use support::Subject;

/// Runs one case on a runtime of its own.
pub fn run<S: crate::Store, Guard>(open: impl Future<Output = (S, Guard)>, case: impl AsyncFnOnce(Subject)) {
    super::suite::run(open, async |(store, _guard)| case(Subject::new(store)).await);
}

/// Defines a test for each rule of the [`Store`](crate::Store) contract.
///
/// It takes any attributes for the tests, such as `#[ignore]`, and then a future. Each test runs that future once, for
/// an empty store and a value to keep until the test ends, such as a temporary folder.
///
/// ```
/// mod conformance {
///     connector_core::store_conformance!(async { (connector_sqlite::open_in_memory().await.unwrap(), ()) });
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! store_conformance {
    (@cases $attributes:tt $open:expr; $($group:ident: $($case:ident)*;)*) => {
        $($($crate::store_conformance!(@case $attributes $open; $group $case);)*)*
    };
    (@case [$($attribute:tt)*] $open:expr; $group:ident $case:ident) => {
        #[test]
        $($attribute)*
        fn $case() {
            $crate::testing::conformance::run($open, $crate::testing::conformance::$group::$case);
        }
    };
    (@attributes [$($seen:tt)*] #[$attribute:meta] $($rest:tt)*) => {
        $crate::store_conformance!(@attributes [$($seen)* #[$attribute]] $($rest)*);
    };
    (@attributes $attributes:tt $open:expr $(,)?) => {
        $crate::store_conformance!(@cases $attributes $open;
            intake:
                a_payload_and_its_records_read_back_as_they_came
                empty_and_very_long_values_are_kept
                each_pipeline_numbers_its_own_with_no_gaps
                a_repeat_is_a_duplicate_but_an_edit_and_its_undoing_are_new
                a_payload_tells_which_records_its_duplicates_repeat
                arrivals_with_no_id_are_never_duplicates
                a_large_payload_is_stored_and_recognised_whole
                the_standing_version_is_found_behind_any_number_of_older_arrivals
                a_reject_is_a_dead_record_with_its_reason
                the_intake_policy_sees_stored_states_and_routes
                a_replay_keeps_its_place_in_time_and_a_repeat_moves_a_record_on
                a_repeated_request_gets_its_first_receipt
                a_fetched_page_with_nothing_new_keeps_its_counts_but_no_body
                a_reread_counts_no_duplicates_and_with_nothing_new_leaves_no_payload
                parents_without_members_are_counted_once
                concurrent_commits_store_each_record_once
                a_body_whose_records_are_cut_from_it_reads_back_whole
                a_dropped_commit_is_all_or_nothing_and_blocks_nobody;
            installments:
                a_payload_counts_only_with_its_last_installment
                another_payload_waits_for_the_last_installment
                installments_whose_lease_has_lapsed_are_undone
                a_repeated_request_is_known_by_its_first_installment;
            withdrawals:
                a_withdrawal_is_counted_and_marks_the_unsettled_records_of_its_id
                a_member_that_its_parent_no_longer_lists_is_withdrawn_once
                a_member_that_another_parent_lists_is_brought_back_as_that_one_has_it
                records_are_found_by_the_last_payload_that_said_them;
            moves:
                a_move_writes_keeps_and_clears_as_it_says
                a_move_touches_only_the_records_that_it_names
                each_record_of_a_move_gets_its_own_output
                a_moment_leaves_out_what_arrived_or_changed_since
                a_guard_that_fails_undoes_the_whole_commit
                the_parts_of_a_commit_see_those_before_them
                of_concurrent_claims_exactly_one_wins
                a_record_is_found_in_the_queue_however_many_have_passed_it
                counts_tell_the_last_arrival_and_the_oldest_pending
                activity_is_counted_by_the_hour;
            leases:
                a_lease_has_one_holder_for_each_pipeline_and_kind
                an_expired_lease_serves_until_somebody_takes_it
                a_holder_that_was_replaced_can_write_nothing
                a_pipeline_is_due_while_it_has_work_and_no_holder;
            queries:
                records_and_tallies_agree_with_a_plain_search
                the_versions_of_a_busy_id_are_found_in_any_state
                a_page_ends_with_the_record_that_fills_its_content_budget
                payloads_are_picked_and_paged;
            documents:
                a_document_changes_only_at_the_expected_revision
                of_concurrent_writes_to_one_revision_exactly_one_wins
                documents_come_in_the_order_of_their_keys_and_a_prefix_is_plain_text
                log_entries_are_picked_and_paged_newest_first
                a_log_can_keep_only_its_newest_entries_for_a_pipeline;
            events:
                events_are_read_on_from_an_id_oldest_first
                a_reader_that_follows_concurrent_commits_misses_no_event
                records_that_start_dead_or_superseded_are_events;
            erasure:
                an_erasure_wipes_the_id_and_every_body_that_held_it
                an_id_is_erased_only_when_its_records_are_settled
                a_tombstone_keeps_an_id_out_of_its_own_pipeline
                an_erasure_rewrites_what_others_hold_of_the_person
                a_tombstone_is_under_the_secret_key_unless_a_process_without_it_feeds_the_pipeline
                an_erasure_reaches_the_rejects_that_held_the_id;
            retention:
                retention_wipes_only_what_was_settled_long_enough_ago
                only_an_unsettled_reject_keeps_an_old_body
                retention_trims_named_logs_but_not_the_story_of_an_unsettled_record;
        );
    };
    ($($input:tt)*) => {
        $crate::store_conformance!(@attributes [] $($input)*);
    };
}
