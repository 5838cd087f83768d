/* The metadata of a committed offset, and an entry of the progress topic. */
#include "fuzz.h"
#include "rules/checkpoint.h"

static void fuzz_checkpoint(struct slice input)
{
    struct checkpoint checkpoint, again;
    checkpoint_parse(&checkpoint, 5, input);
    INVARIANT(checkpoint.offset == 5);
    INVARIANT(checkpoint.writer != 0 || !checkpoint.marks);

    const struct claim claim = { 9, slice_of("orders"), NOW_MS, 1000, input.size % 2 };
    INVARIANT(!checkpoint_marks_done(&checkpoint, &claim) || checkpoint.marks_end > claim.offset);

    struct account account;
    account_init(&account, "retry", 0, checkpoint.lineage);
    checkpoint_merge(&checkpoint, &account, NOW_MS);
    INVARIANT(offset_set_end(&account.done) <= 5);
    account_clear(&account);

    checkpoint.writer = 1;
    g_autofree char *text = checkpoint_format(&checkpoint);
    checkpoint_parse(&again, checkpoint.offset, slice_of(text));
    g_autofree char *text_again = checkpoint_format(&again);
    INVARIANT(g_str_equal(text, text_again));
    checkpoint_clear(&again);
    checkpoint_clear(&checkpoint);
}

static void fuzz_entry(struct slice input)
{
    struct progress_entry entry, again;
    if (progress_entry_parse(&entry, input)) {
        g_autofree char *text = progress_entry_format(&entry);
        INVARIANT(progress_entry_parse(&again, slice_of(text)));
        INVARIANT(!account_merge(&entry.account, &again.account));
        INVARIANT(!account_merge(&again.account, &entry.account));
        INVARIANT(!offset_set_has(&entry.account.done, account_lowest_waiting(&entry.account)));
        progress_entry_clear(&again);
    }
    progress_entry_clear(&entry);

    struct offset_set set = { 0 };
    offset_set_decode(&set, input);
    INVARIANT(offset_set_end(&set) <= OFFSET_LIMIT && offset_set_count(&set) >= 0);
    offset_set_clear(&set);
}

void fuzz(struct slice input)
{
    fuzz_checkpoint(input);
    fuzz_entry(input);
}
