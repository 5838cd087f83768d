/* A kind of question that one instance puts to all: how each answers for itself, and how the
 * answers become one. To add a kind, define it and list it in node/questions.c; node/fleet.h asks
 * it.
 *
 * A question is a JSON object. Whatever limits the records that it is about goes in its "filter".
 * Questions and answers can come from another process, so read them as outside input. */
#ifndef NODE_QUESTION_H
#define NODE_QUESTION_H

#include "base/json.h"
#include "node/parts.h"

enum question_manner {
    QUESTION_GLANCE, /* Answered at once, from what each instance has read so far. */
    QUESTION_EXACT,  /* Each first reads its partitions, the decisions and the dead letters to the
                        ends that they have when it is asked. */
    QUESTION_CHANGE, /* The same, with more patience. An instance whose partitions change meanwhile
                        is asked again, and both of its answers are merged. */
};

/* One instance's work on one question. */
struct answer {
    struct node *node;
    json_t *question;
    void *state; /* NULL until answer_keep. */
};

struct question_kind {
    const char *name;
    enum question_manner manner;
    /* Calls answer_give, answer_fail or answer_again: before it returns, or later. */
    void (*answer)(struct answer *answer);
    /* On the instance that asked. `answers` is an array of what was given, and may be empty. It may
     * change them. Returns an object. */
    json_t *(*merge)(struct node *node, const json_t *question, const json_t *answers);
};

/* Takes over the JSON. The answer and its state stay valid for this turn of the loop. */
void answer_give(struct answer *answer, json_t *json);

/* This instance's partitions then count as missing. `json` is NULL, or what it did get done. */
void answer_fail(struct answer *answer, json_t *json, const char *problem);

/* Has the kind's `answer` called once more. All answers together get one call a turn, which should
 * last a slice at most. */
void answer_again(struct answer *answer, int64_t delay_ms);

/* Gives it zeroed state. `clear` may be NULL. If the node closes first, it is called after the
 * producer and the decisions are closed, and before the other parts are. */
void *answer_keep(struct answer *answer, size_t size, void (*clear)(void *state));

#endif
