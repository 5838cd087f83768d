/* Each is linked in with --wrap, and does what the real function does unless it is the one made. */
#include "mistakes.h"

#include "cluster/decisions.h"
#include "io/disk.h"
#include "retry/targets.h"
#include "retry/unassigned.h"
#include "rules/account.h"
#include "rules/gate.h"
#include "rules/key_order.h"
#include "store/dead.h"
#include "wire/outgoing.h"

enum {
    COMMIT,
    LOG,
    MARK,
    PROGRESS,
    CLOCK,
    CHECKSUM,
    TARGET,
    CURRENT,
    RESOLVE,
    RELEASE,
    GATE,
    CHECK,
    MARKER,
    ASSIGNMENT,
    UNREAD
};

const struct mistake mistakes[] = {
    [COMMIT] = { "commit what is only stored", "lost" },
    [LOG] = { "take a topic that was made again for the old one", "lost", "replace a retry topic" },
    [MARK] = { "trust a store after a power cut", "disagreement", "power cut" },
    [PROGRESS] = { "pass over the progress topic", "repeated" },
    [CLOCK] = { "follow the system's clock", "early" },
    [CHECKSUM] = { "pass over checksums", "altered", "stop, and corrupt the store" },
    [TARGET] = { "take a target that is not known yet for missing", "needlessly dead" },
    [CURRENT] = { "act before the decisions are read", "decision ignored" },
    [RESOLVE] = { "go on listing what is resolved", "disagreement" },
    [RELEASE] = { "keep an early release from the next owner", "lost",
                  "delete the offsets and all stores" },
    [GATE] = { "leave a gate open", "flood" },
    [CHECK] = { "wait for a lost receipt for ever", "lost" },
    [MARKER] = { "discard an ordered record with no marker", "lost" },
    [ASSIGNMENT] = { "trust that every partition is assigned", "lost", "replace a retry topic" },
    [UNREAD] = { "leave a progress topic unread that refuses writes", "lost",
                 "start afresh, and forbid the progress topic" },
    { NULL },
};

const struct mistake *mistake;

static bool makes(int which)
{
    return mistake == &mistakes[which];
}

/* Declares real_NAME, and wrong_NAME to stand in for NAME. sim.mk looks for these. */
#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name), wrong_##name __asm__("__wrap_" #name)

WRAP(account_lowest_waiting);
int64_t wrong_account_lowest_waiting(const struct account *account)
{
    return makes(COMMIT) ? account->end : real_account_lowest_waiting(account);
}

WRAP(log_check_record);
enum log_verdict wrong_log_check_record(struct log_check *check, struct witness_record record,
                                        int64_t timestamp_ms, int64_t low_offset)
{
    if (makes(LOG)) {
        record.fingerprint = check->at.witness.fingerprint;
        timestamp_ms = 0;
    }
    return real_log_check_record(check, record, timestamp_ms, low_offset);
}

WRAP(disk_mark);
int64_t wrong_disk_mark(const struct disk_file *file)
{
    return makes(MARK) ? 1 : real_disk_mark(file);
}

WRAP(progress_entry_parse);
bool wrong_progress_entry_parse(struct progress_entry *entry, struct slice text)
{
    bool is_read = real_progress_entry_parse(entry, text);
    if (makes(RELEASE))
        offset_set_clear(&entry->account.early);
    return is_read && !makes(PROGRESS);
}

WRAP(clock_guard_now_ms);
int64_t wrong_clock_guard_now_ms(const struct clock_guard *guard)
{
    return makes(CLOCK) ? clock_system_ms() : real_clock_guard_now_ms(guard);
}

WRAP(db_seeded_slice);
struct slice wrong_db_seeded_slice(struct db *db, struct sqlite3_stmt *statement, int crc_column,
                                   uint32_t seed)
{
    return makes(CHECKSUM) ? db_slice(statement, crc_column + 1)
                           : real_db_seeded_slice(db, statement, crc_column, seed);
}

WRAP(target_judge);
enum target_verdict wrong_target_judge(struct target *target, struct error *cause)
{
    enum target_verdict verdict = real_target_judge(target, cause);
    if (!makes(TARGET) || verdict != TARGET_WAIT)
        return verdict;
    error_format(cause, "it does not exist");
    return TARGET_UNDELIVERABLE;
}

WRAP(decisions_are_current);
bool wrong_decisions_are_current(const struct decisions *decisions)
{
    return makes(CURRENT) || real_decisions_are_current(decisions);
}

WRAP(dead_resolve);
bool wrong_dead_resolve(struct db *db, const char *name, int64_t covers_ms)
{
    return !makes(RESOLVE) && real_dead_resolve(db, name, covers_ms);
}

WRAP(gate_wait_ms);
int64_t wrong_gate_wait_ms(const struct gate *gate, int64_t now_ms)
{
    return makes(GATE) ? 0 : real_gate_wait_ms(gate, now_ms);
}

WRAP(key_order_allows);
bool wrong_key_order_allows(const struct key_order *order, int64_t after, int64_t now_ms)
{
    return real_key_order_allows(order, after, makes(CHECK) ? 0 : now_ms);
}

WRAP(outgoing_needs_marker);
bool wrong_outgoing_needs_marker(const struct wrapper *letter, struct slice replayed_to)
{
    return !makes(MARKER) && real_outgoing_needs_marker(letter, replayed_to);
}

WRAP(unassigned_sweep);
void wrong_unassigned_sweep(struct unassigned *unassigned)
{
    if (!makes(ASSIGNMENT))
        real_unassigned_sweep(unassigned);
}

WRAP(progress_is_followed);
bool wrong_progress_is_followed(const struct progress *progress)
{
    return (makes(UNREAD) && progress_problem(progress)) || real_progress_is_followed(progress);
}
