/* The kinds of question. What each merges is as docs/openapi.yaml has it. */
#ifndef NODE_QUESTIONS_H
#define NODE_QUESTIONS_H

#include "node/question.h"

extern const struct question_kind status_question;

/* All of them, then NULL. */
extern const struct question_kind *const all_questions[];

#endif
