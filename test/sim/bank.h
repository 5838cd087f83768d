/* An ordered consumer whose database has an outage, in some histories, beside the other traffic.
 *
 * It follows clients/README.md. It crashes, loses receipts, has half of a commit fail, and has its
 * offsets reset. Its records die, and are replayed, discarded and cancelled. Its handler is the
 * judge: no record is tried too soon, none is lost, and a shut gate lets only probes through. */
#ifndef SIM_BANK_H
#define SIM_BANK_H

#include "brokers.h"

#define BANK "bank" /* Its group, and part of each of its topics, keys and ids. */

enum { BANK_PARTITIONS = 2, BANK_KEYS = 6 };

/* Takes part until that time, or with 0 not at all. */
void bank_begin(int64_t until_us);

/* Whether a record that a node writes is about the bank, which judges it when it arrives. */
bool bank_owns(const struct record *record);

/* What it still waits for, for the caller to free; or NULL. */
char *bank_find_unfinished(void);

/* A retry topic is dropping its records. The second says whether only stores may have some. */
void bank_note_last_copies(void);
bool bank_may_have_last_copies(void);

/* For bank_consumer.c, which run.c starts with the bank. */

/* A record of the source. */
struct posting {
    int key;
    int32_t partition;
    int64_t offset;
    bool is_finished;
};

GPtrArray *bank_postings(int32_t partition);
const char *bank_key_name(int key);

enum outcome { SUCCEEDS, FAILS, DIES, IS_UNAVAILABLE };

enum outcome bank_call(struct posting *posting, bool has_passed_gate);
void bank_take_marker(struct posting *posting);

/* The promise of order ends for the partition. */
void bank_note_jump(int32_t partition);

#endif
