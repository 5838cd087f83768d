/* What retryd owes, and what it has been told. All of it comes from the traffic, the operators'
 * orders and the topics; none from the nodes.
 *
 * A debt is one attempt at one record. Each record on a retry topic asks for one, and a redelivery
 * or retryd's dead letter pays it. */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H

#include "brokers.h"
#include "names.h"

#define EDITED_VALUE "edited by an operator"

/* A record that has failed. */
struct item {
    const char *key, *id;
    struct slice value;
    enum target target;
    int64_t partition; /* Where it must come back, or ABSENT. */
    bool is_malformed, is_too_large, fails_again;
    bool may_be_cancelled, may_be_released, may_be_edited;
    GPtrArray *debts, *letters;
};

struct debt {
    struct item *item;
    int64_t replays, attempt;
    int64_t due_ms;
    int asked, paid;
    bool has_value[2];   /* It was asked for as it was first, or as edited. */
    GPtrArray *sources;  /* Each struct partition that it was written to. */
    int64_t released_us; /* When the order was given, if a node has said that it did so. */
    bool is_last_copy;   /* Kafka has dropped it. */
    bool is_copied;      /* A node has copied it forward, which asks for nothing more. */
    int64_t cancelled_us;
};

struct letter {
    struct item *item;
    const char *name;
    int64_t replays;
    bool is_edited; /* It died as an edit. */
    bool may_be_discarded, may_be_replayed;
    int replayed;
    int64_t edited_us, resolved_us;
    bool is_ordered; /* To be replayed or discarded. */
    bool came_again; /* Since then. A decision covers only earlier deaths, so it may stay listed. */
};

struct pause {
    bool may_be_set, may_be_lifted;
    int sets, lifts;
    int64_t changed_us;
    int64_t since_us; /* 0 unless the last word is a pause. */
};

struct ledger {
    GPtrArray *items, *debts, *letters;
    struct pause pauses[TARGETS];
    int64_t progress_lost_us; /* When its topic was last deleted. */
    bool was_doomed;          /* DOOMED has been deleted. */
};

extern struct ledger ledger;

void ledger_begin(void);

struct item *item_add(void);
struct item *item_by_key(struct slice key);
struct item *item_by_id(const char *id);

/* TARGETS if it is none. */
enum target target_named(struct slice topic);

struct debt *debt_find(const struct item *item, int64_t replays, int64_t attempt);

/* `record` stands on a retry topic. */
struct debt *debt_ask(struct item *item, int64_t replays, int64_t attempt, int64_t delay_ms,
                      const struct record *record);

static inline bool debt_is_open(const struct debt *debt)
{
    return debt->paid < debt->asked && !debt->cancelled_us;
}

/* Only the progress topic keeps an early release, so it goes with that. */
static inline bool debt_is_released(const struct debt *debt)
{
    return debt->released_us > ledger.progress_lost_us;
}

/* A dead letter of this item and with this value has reached its topic. */
void letter_add(struct item *item, int64_t replays, struct slice value);
struct letter *letter_find(const char *name);

/* A retry topic is dropping its records, so only stores have those that wait. */
void ledger_note_last_copies(const struct topic *topic);
bool ledger_has_last_copies(void);

/* Whether a node must know by now of what reached the state topic at that time; 0 is never. */
bool has_heard(const struct host *host, int64_t at_us);

#endif
