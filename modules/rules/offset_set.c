#include "rules/offset_set.h"

#include "base/varint.h"

#define WORD_LIMIT (OFFSET_LIMIT / 64)
#define ALL_BITS UINT64_MAX

void offset_set_clear(struct offset_set *set)
{
    g_free(set->runs);
    *set = (struct offset_set){ 0 };
}

/* The index of the first run that ends after `word`. */
static size_t find(const struct offset_set *set, int64_t word)
{
    size_t low = 0, high = set->run_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->runs[middle].to <= word)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The words from `word` on that are like it: the rest of a run, or of the gap before one. */
static struct offset_run stretch_at(const struct offset_set *set, size_t index, int64_t word)
{
    if (index >= set->run_count)
        return (struct offset_run){ word, WORD_LIMIT, 0 };
    const struct offset_run *run = &set->runs[index];
    return run->from <= word ? (struct offset_run){ word, run->to, run->bits }
                             : (struct offset_run){ word, run->from, 0 };
}

static void append(struct offset_run *runs, size_t *count, struct offset_run run)
{
    if (run.from >= run.to || run.bits == 0)
        return;
    struct offset_run *last = *count > 0 ? &runs[*count - 1] : NULL;
    if (last && last->to == run.from && last->bits == run.bits)
        last->to = run.to;
    else
        runs[(*count)++] = run;
}

/* Gives new bits to words within the stretch at `index`, by writing its neighbourhood anew. */
static void replace(struct offset_set *set, size_t index, struct offset_run words)
{
    size_t first = index > 0 ? index - 1 : 0, end = MIN(index + 2, set->run_count), count = 0;
    struct offset_run fresh[5];
    for (size_t i = first; i < end; i++) {
        struct offset_run run = set->runs[i];
        append(fresh, &count, (struct offset_run){ run.from, MIN(run.to, words.from), run.bits });
    }
    append(fresh, &count, words);
    for (size_t i = first; i < end; i++) {
        struct offset_run run = set->runs[i];
        append(fresh, &count, (struct offset_run){ MAX(run.from, words.to), run.to, run.bits });
    }

    size_t total = set->run_count - (end - first) + count;
    if (total > set->capacity) {
        set->capacity = total + total / 2 + 4;
        set->runs = g_renew(struct offset_run, set->runs, set->capacity);
    }
    if (total != set->run_count)
        memmove(set->runs + first + count, set->runs + end, (set->run_count - end) * sizeof *fresh);
    for (size_t i = 0; i < count; i++)
        set->runs[first + i] = fresh[i];
    set->run_count = total;
}

static bool change_words(struct offset_set *set, struct offset_run change, bool is_added)
{
    bool has_changed = false;
    for (int64_t word = change.from; word < change.to;) {
        size_t index = find(set, word);
        struct offset_run old = stretch_at(set, index, word);
        struct offset_run words = { word, MIN(old.to, change.to),
                                    is_added ? old.bits | change.bits : old.bits & ~change.bits };
        if (words.bits != old.bits) {
            replace(set, index, words);
            has_changed = true;
        }
        word = words.to;
    }
    return has_changed;
}

static bool change_range(struct offset_set *set, int64_t from, int64_t to, bool is_added)
{
    from = MAX(from, 0);
    to = MIN(to, OFFSET_LIMIT);
    if (from >= to)
        return false;
    int64_t first = from / 64, last = (to - 1) / 64;
    uint64_t head = ALL_BITS << from % 64, tail = ALL_BITS >> (63 - (to - 1) % 64);
    if (first == last)
        return change_words(set, (struct offset_run){ first, first + 1, head & tail }, is_added);
    bool has_changed = change_words(set, (struct offset_run){ first, first + 1, head }, is_added);
    has_changed |= change_words(set, (struct offset_run){ first + 1, last, ALL_BITS }, is_added);
    return change_words(set, (struct offset_run){ last, last + 1, tail }, is_added) || has_changed;
}

bool offset_set_add(struct offset_set *set, int64_t from, int64_t to)
{
    return change_range(set, from, to, true);
}

void offset_set_remove(struct offset_set *set, int64_t from, int64_t to)
{
    change_range(set, from, to, false);
}

bool offset_set_merge(struct offset_set *set, const struct offset_set *other)
{
    bool has_grown = false;
    for (size_t i = 0; i < other->run_count; i++)
        has_grown |= change_words(set, other->runs[i], true);
    return has_grown;
}

bool offset_set_has(const struct offset_set *set, int64_t offset)
{
    return offset >= 0 &&
           (stretch_at(set, find(set, offset / 64), offset / 64).bits >> offset % 64 & 1);
}

int64_t offset_set_count(const struct offset_set *set)
{
    int64_t count = 0;
    for (size_t i = 0; i < set->run_count; i++)
        count += (set->runs[i].to - set->runs[i].from) * __builtin_popcountll(set->runs[i].bits);
    return count;
}

int64_t offset_set_end(const struct offset_set *set)
{
    const struct offset_run *last = set->run_count > 0 ? &set->runs[set->run_count - 1] : NULL;
    return last ? last->to * 64 - __builtin_clzll(last->bits) : 0;
}

/* The first offset that `other` lacks, and that `one` has, or with ALL_BITS for `flip` lacks. */
static int64_t search(const struct offset_set *one, uint64_t flip, const struct offset_set *other,
                      int64_t offset)
{
    offset = MAX(offset, 0);
    uint64_t wanted = ALL_BITS << offset % 64;
    for (int64_t word = offset / 64; word < WORD_LIMIT; wanted = ALL_BITS) {
        struct offset_run a = stretch_at(one, find(one, word), word);
        struct offset_run b = stretch_at(other, find(other, word), word);
        uint64_t found = (a.bits ^ flip) & ~b.bits & wanted;
        if (found)
            return word * 64 + __builtin_ctzll(found);
        word = wanted == ALL_BITS ? MIN(a.to, b.to) : word + 1;
    }
    return OFFSET_LIMIT;
}

int64_t offset_set_next(const struct offset_set *set, int64_t offset)
{
    return search(set, 0, &(struct offset_set){ 0 }, offset);
}

int64_t offset_set_next_gap(const struct offset_set *set, int64_t offset)
{
    return search(set, ALL_BITS, &(struct offset_set){ 0 }, offset);
}

int64_t offset_set_next_without(const struct offset_set *set, const struct offset_set *without,
                                int64_t offset)
{
    return search(set, 0, without, offset);
}

int64_t offset_set_next_in_neither(const struct offset_set *one, const struct offset_set *other,
                                   int64_t offset)
{
    return search(one, ALL_BITS, other, offset);
}

struct offset_set offset_set_part(const struct offset_set *set, size_t first, size_t count)
{
    if (first >= set->run_count)
        return (struct offset_set){ 0 };
    return (struct offset_set){ set->runs + first, MIN(count, set->run_count - first) };
}

void offset_set_encode(const struct offset_set *set, GString *out)
{
    for (size_t i = 0; i < set->run_count; i++) {
        const struct offset_run *run = &set->runs[i];
        varint_append(out, (uint64_t)(run->from - (i > 0 ? run[-1].to : 0)));
        varint_append(out, (uint64_t)(run->to - run->from));
        varint_append(out, run->bits);
    }
}

bool offset_set_decode(struct offset_set *set, struct slice bytes)
{
    for (struct offset_run run = { 0 }; bytes.size > 0;) {
        uint64_t gap = 0, words = 0, left = (uint64_t)(WORD_LIMIT - run.to);
        if (!varint_take(&bytes, &gap) || !varint_take(&bytes, &words) ||
            !varint_take(&bytes, &run.bits) || gap > left || words > left - gap)
            return false;
        run.from = run.to + (int64_t)gap;
        run.to = run.from + (int64_t)words;
        change_words(set, run, true);
    }
    return true;
}
