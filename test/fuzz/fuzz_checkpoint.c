/* The metadata of a committed offset. */
#include "fuzz.h"

enum { BROKER_METADATA_MAX = 4096 };

static void check_round_trip(const struct checkpoint *checkpoint)
{
    struct checkpoint again;
    g_autofree char *text = checkpoint_format(checkpoint);
    INVARIANT(strlen(text) <= BROKER_METADATA_MAX);
    checkpoint_parse(&again, checkpoint->offset, slice_of(text));
    g_autofree char *text_again = checkpoint_format(&again);
    INVARIANT(g_str_equal(text, text_again));
}

void fuzz(struct slice input)
{
    struct checkpoint checkpoint;
    checkpoint_parse(&checkpoint, 5, input);
    INVARIANT(checkpoint.offset == 5);
    INVARIANT(checkpoint.writer != 0 || checkpoint.mark_count == 0);
    check_round_trip(&checkpoint);

    /* The next owner's mark does not make a record that it has waiting count as done. */
    const struct claim claim = { 9, slice_of("orders"), NOW_MS, 1000, input.size % 2 };
    bool was_done = checkpoint_is_done(&checkpoint, &claim);
    struct head head = { claim.target, { NOW_MS + 1000, claim.offset } };
    checkpoint.writer = 1;
    checkpoint.read = 10;
    checkpoint_add_mark(&checkpoint, &head, 1, 1000, NOW_MS + 1000 * (int64_t)(input.size % 4));
    INVARIANT(was_done || !checkpoint_is_done(&checkpoint, &claim));
    check_round_trip(&checkpoint);
}
