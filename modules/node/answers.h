/* This instance's answers, to its own questions and to those of others. It answers a question once
 * for each assignment that it has while that is being asked. */
#ifndef NODE_ANSWERS_H
#define NODE_ANSWERS_H

#include "node/question.h"

/* How long an answer waits for its partitions to be read. */
enum { CATCH_UP_EXACT_MS = 3000, CATCH_UP_CHANGE_MS = 10000 };

struct asking {
    int64_t from; /* 0: this instance. */
    int64_t id;
    const struct question_kind *kind;
    json_t *question;
};

/* `reply` has "id", "name" and "share" (rules/coverage.h), and may have "answer" and "problem". */
struct answers *answers_new(struct node *node,
                            void (*on_reply)(void *context, int64_t to, json_t *reply),
                            void *context);

/* Call after catch_up_drop_all. */
void answers_free(struct answers *answers);

/* Begins to answer if there is reason to, and returns whether it is at work on that. Between
 * assignments it only does with `regardless`, and then vouches for nothing. */
bool answers_ask(struct answers *answers, const struct asking *asking, bool regardless);

/* Forgets the questions that are no longer asked. */
void answers_sweep(struct answers *answers);

/* The share that it would answer for now, for the caller to free. */
json_t *answers_share(const struct node *node);

#endif
