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

/* All of them, then NULL. */
extern const struct question_kind *const all_questions[];

#endif
