#include "node/questions.h"

#include "node/erasure.h"

const struct question_kind *const all_questions[] = {
    &status_question,
    &upcoming_question,
    &pending_question,
    &pending_count_question,
    &pending_change_question,
    &erasure_question,
    &outages_question,
    &probe_question,
    &blocked_question,
    &blocked_key_question,
    &blocked_release_question,
    &pause_question,
    NULL,
};
