/* The kinds of question. What each merges is as docs/openapi.yaml has it. */
#ifndef NODE_QUESTIONS_H
#define NODE_QUESTIONS_H

#include "node/question.h"

extern const struct question_kind status_question, upcoming_question;

enum { PENDING_PAGE_MAX = 1000 };

/* Has "after", a rank, "limit" and "has_detail". Merges to "items" in order of rank: up to limit +
 * 1 from each instance, with their places and their wrappers. */
extern const struct question_kind pending_question;

/* These have "action", and may have "snapshot". The second has "by" too. */
extern const struct question_kind pending_count_question, pending_change_question;

/* Has "topic", and may have "group". Merges to "remaining": the pauses that cover some of that. */
extern const struct question_kind pause_question;

/* These may have "dependency". The first has "limit". */
extern const struct question_kind outages_question, probe_question;

/* The first two have "limit". The second has a key's "id" and "after", an offset, and merges to
 * that key and a page of "records". The third has "id", and the "blocker" that is gone. */
extern const struct question_kind blocked_question, blocked_key_question, blocked_release_question;

static inline size_t question_limit(const json_t *question)
{
    return (size_t)CLAMP(json_integer_value(json_object_get(question, "limit")), 1, 1000);
}

/* All of them, then NULL. */
extern const struct question_kind *const all_questions[];

#endif
