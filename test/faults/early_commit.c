/* Linked in with --wrap, this makes the mistake that the checker must catch: it counts a record as
 * done as soon as it has been read. */
#include "retry/takeover.h"

struct checkpoint real(const struct partition *partition) __asm__("__real_takeover_checkpoint");
struct checkpoint early(const struct partition *partition) __asm__("__wrap_takeover_checkpoint");

struct checkpoint early(const struct partition *partition)
{
    struct checkpoint checkpoint = real(partition);
    checkpoint.offset = checkpoint.read;
    return checkpoint;
}
