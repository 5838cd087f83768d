/* One simulated instance. Each function names the one in modules/service that it stands for. */
#include "base/clock.h"
#include "sim.h"

enum { PACED_TARGET = 0, PACE_JITTER_MS = 20 };

static int64_t wall_ms(const struct sim_instance *instance)
{
    return instance->sim->now_ms + instance->skew_ms;
}

static struct sim_source *reading(struct sim_instance *instance)
{
    return &instance->store.sources[instance->owned];
}

/* backlog_add_source */
static void start_source(struct sim_instance *instance, int64_t position)
{
    INVARIANT(instance->store.source_count < SIM_SOURCES_MAX);
    instance->owned = instance->store.source_count++;
    int64_t writer = 1 + sim_pick(instance->sim, INT32_MAX);
    *reading(instance) =
        (struct sim_source){ SOURCE_READING, writer, writer, 0, BOOKMARK_AT(position) };
    instance->has_changes = true;
}

static enum custody custody_of(const struct sim_source *source, const struct checkpoint *checkpoint)
{
    return checkpoint_custody(checkpoint, source->writer, source->lineage,
                              source->bookmark.position);
}

static void drop_source(struct sim_store *store, int source)
{
    store->sources[source].role = SOURCE_DROPPED;
    for (int i = store->row_count; i-- > 0;) {
        if (store->rows[i].source == source)
            store->rows[i] = store->rows[--store->row_count];
    }
}

/* custody_judge */
static void judge(struct sim_instance *instance, const struct checkpoint *checkpoint)
{
    for (int i = 0; i < instance->store.source_count; i++) {
        struct sim_source *source = &instance->store.sources[i];
        if (source->role != SOURCE_READING || i == instance->owned)
            continue;
        enum custody custody =
            checkpoint->offset < 0 ? CUSTODY_DELIVER : custody_of(source, checkpoint);
        if (custody == CUSTODY_DELIVER && instance->sim->mistake == SIM_DROPS_LAST_COPIES)
            custody = CUSTODY_DROP;
        if (custody == CUSTODY_DROP)
            drop_source(&instance->store, i);
        else if (custody == CUSTODY_DELIVER)
            source->role = SOURCE_ORPHANED;
    }
}

/* group_rewind */
static void rewind_reading(struct sim_instance *instance)
{
    instance->fetch_offset = bookmark_resume(&reading(instance)->bookmark);
}

/* custody_take, and on_committed in group.c */
void sim_take(struct sim_instance *instance)
{
    const struct checkpoint *checkpoint = &instance->checkpoint;
    instance->checkpoint = sim_read_checkpoint(instance->sim);
    for (int i = instance->store.source_count; i-- > 0 && instance->owned < 0;) {
        const struct sim_source *source = &instance->store.sources[i];
        if (source->role == SOURCE_READING && custody_of(source, checkpoint) == CUSTODY_RESUME &&
            (checkpoint->offset >= 0 || source->bookmark.anchor.offset >= 0))
            instance->owned = i;
    }

    if (instance->owned >= 0) {
        instance->sim->score.resumed++;
    } else {
        start_source(instance, MAX(checkpoint->offset, 0));
        if (checkpoint->writer != 0)
            reading(instance)->lineage = checkpoint->lineage;
        if (checkpoint->anchor.offset < checkpoint->offset)
            reading(instance)->bookmark.anchor = checkpoint->anchor;
    }
    judge(instance, checkpoint);
    instance->has_changes = true;
    rewind_reading(instance);
}

/* group_sweep */
void sim_sweep(struct sim_instance *instance)
{
    struct sim_store *store = &instance->store;
    bool has_rows[SIM_SOURCES_MAX] = { false }, has_question = false;
    for (int i = 0; i < store->row_count; i++)
        has_rows[store->rows[i].source] = true;
    for (int i = 0; i < store->source_count; i++) {
        if (i != instance->owned && !has_rows[i])
            store->sources[i].role = SOURCE_DROPPED;
        has_question |= i != instance->owned && store->sources[i].role == SOURCE_READING;
    }
    if (has_question) {
        const struct checkpoint checkpoint = sim_read_checkpoint(instance->sim);
        judge(instance, &checkpoint);
    }
}

/* group_break_reading */
static void break_reading(struct sim_instance *instance, bool is_same_log, int64_t position)
{
    SIM_TRACE(instance->sim, "%c reads anew from %" PRId64, sim_name(instance), position);
    reading(instance)->role = SOURCE_ORPHANED;
    start_source(instance, position);
    if (!is_same_log) {
        checkpoint_parse(&instance->checkpoint, -1, NO_SLICE);
        rewind_reading(instance);
    }
}

/* follow_verdict in intake.c */
static bool follow_verdict(struct sim_instance *instance, enum bookmark_verdict verdict,
                           int64_t offset)
{
    if (verdict == BOOKMARK_OTHER_LOG)
        break_reading(instance, false, 0);
    else if (verdict == BOOKMARK_DOUBT)
        rewind_reading(instance);
    if (verdict != BOOKMARK_NEW)
        return false;

    int64_t position = reading(instance)->bookmark.position, low = sim_low_offset(instance->sim);
    if (offset > position && low > position)
        break_reading(instance, true, MIN(low, offset));
    instance->has_changes = true;
    return true;
}

/* take_record in intake.c */
static void take_record(struct sim_instance *instance, struct sim_record *record)
{
    struct arrival *arrival = &instance->sim->arrival;
    arrival_read(arrival, &record->record, instance->config, NULL, 0, wall_ms(instance));
    if (instance->sim->mistake == SIM_JUDGES_BY_OWN_CONFIG)
        arrival->claim.is_configured = false;
    if (checkpoint_is_done(&instance->checkpoint, &arrival->claim))
        return;

    struct sim_source *source = reading(instance);
    if (arrival->claim.is_configured && !arrival->is_dead)
        source->configured_delay_ms =
            MAX(source->configured_delay_ms, (int64_t)arrival->claim.delay_ms);

    INVARIANT(instance->store.row_count < SIM_ROWS_MAX);
    instance->store.rows[instance->store.row_count++] = (struct sim_row){
        .record = record,
        .source = instance->owned,
        .target = arrival->is_dead ? SIM_DEAD_LETTERS : record->target,
        .place = { arrival->due_ms, arrival->claim.offset },
        .delay_ms =
            record->delay_ms < 0 ? (int64_t)instance->config->delays.ms[0] : record->delay_ms,
    };
}

/* intake_on_record */
static void on_record(struct sim_instance *instance, struct sim_record *record)
{
    struct anchor anchor = { record->record.offset, record_fingerprint(&record->record) };
    if (instance->sim->mistake == SIM_TRUSTS_OFFSETS)
        anchor.fingerprint = 0;
    enum bookmark_verdict verdict =
        anchor_is_refuted_by_record(instance->checkpoint.anchor, anchor)
            ? BOOKMARK_OTHER_LOG
            : bookmark_judge_record(&reading(instance)->bookmark, anchor);
    if (follow_verdict(instance, verdict, anchor.offset)) {
        take_record(instance, record);
        bookmark_advance(&reading(instance)->bookmark, anchor);
    }
}

/* intake_on_end */
static void on_end(struct sim_instance *instance, int64_t offset)
{
    enum bookmark_verdict verdict = bookmark_judge_end(&reading(instance)->bookmark, offset);
    if (verdict != BOOKMARK_DOUBT && anchor_is_refuted_by_end(instance->checkpoint.anchor, offset))
        verdict = BOOKMARK_OTHER_LOG;
    if (follow_verdict(instance, verdict, offset))
        reading(instance)->bookmark.position = offset;
}

/* librdkafka, with auto.offset.reset = earliest. Fetches are small, so that takeovers interrupt
 * the catching up. */
void sim_fetch(struct sim_instance *instance)
{
    struct sim *sim = instance->sim;
    for (int left = 2 + sim_pick(sim, 4); left > 0; left--) {
        if (instance->fetch_offset < sim_low_offset(sim) ||
            instance->fetch_offset > sim_end_offset(sim))
            instance->fetch_offset = sim_low_offset(sim);
        if (instance->fetch_offset == sim_end_offset(sim)) {
            on_end(instance, instance->fetch_offset);
            return;
        }
        on_record(instance, &sim->records[sim->first + instance->fetch_offset++]);
    }
    sim->behind_at_ms = sim->now_ms;
}

/* The pace's part in send_turn. */
static bool take_pace(struct sim_instance *instance)
{
    struct sim *sim = instance->sim;
    if (sim->mistake == SIM_RESETS_PACE)
        instance->pace = (struct pace){ 0 };
    pace_set(&instance->pace, SIM_PACE_PER_S);
    if (pace_wait_ms(&instance->pace, sim->now_ms * 1000) > 0)
        return false;
    pace_take(&instance->pace, sim->now_ms * 1000);

    sim->score.too_fast +=
        sim->now_ms - instance->paced_at_ms < SECOND_MS / SIM_PACE_PER_S - PACE_JITTER_MS;
    instance->paced_at_ms = sim->now_ms;
    return true;
}

static void send_row(struct sim_instance *instance, struct sim_row *row)
{
    sim_deliver(instance, row);
    row->acked_at_ms = instance->sim->now_ms + sim_pick(instance->sim, SIM_ACK_MAX_MS + 1);
}

/* run in release.c */
void sim_release(struct sim_instance *instance)
{
    struct sim *sim = instance->sim;
    struct sim_store *store = &instance->store;
    int64_t until_ms =
        wall_ms(instance) + (sim->mistake == SIM_RELEASES_A_TICK_EARLY ? SIM_TICK_MS : 0);
    struct sim_row *paced = NULL;
    for (struct sim_row *row = store->rows; row < store->rows + store->row_count; row++) {
        bool is_active =
            row->source == instance->owned || store->sources[row->source].role == SOURCE_ORPHANED;
        if (!is_active || row->acked_at_ms != 0 || sim->is_held[row->target] ||
            row->place.due_ms > until_ms)
            continue;
        if (row->target != PACED_TARGET || !(sim->troubles & SIM_PACED_TARGET))
            send_row(instance, row);
        else if (!paced || place_before(row->place, paced->place))
            paced = row;
    }
    if (paced && take_pace(instance))
        send_row(instance, paced);
}

/* remove_finished in release.c */
void sim_land(struct sim_instance *instance, int64_t until_ms)
{
    struct sim_store *store = &instance->store;
    for (int i = store->row_count; i-- > 0;) {
        if (store->rows[i].acked_at_ms != 0 && store->rows[i].acked_at_ms <= until_ms) {
            store->rows[i] = store->rows[--store->row_count];
            instance->has_changes = true;
        }
    }
}

/* backlog_head for each queue, and backlog_lowest_offset. Returns how many heads there are. */
static size_t find_heads(struct sim_instance *instance, struct head *heads, int64_t *lowest)
{
    const struct sim_store *store = &instance->store;
    struct head *of_target[SIM_TARGETS + 1] = { NULL };
    size_t count = 0;
    for (const struct sim_row *row = store->rows; row < store->rows + store->row_count; row++) {
        if (row->source != instance->owned)
            continue;
        if (!of_target[row->target])
            *(of_target[row->target] = &heads[count++]) =
                (struct head){ sim_target_name(row->target), PLACE_LAST };
        if (place_before(row->place, of_target[row->target]->place))
            of_target[row->target]->place = row->place;
        *lowest = MIN(*lowest, row->place.offset);
    }
    return count;
}

/* custody_update_checkpoint, and commit in group.c */
void sim_commit(struct sim_instance *instance)
{
    struct sim *sim = instance->sim;
    const struct sim_source *source = reading(instance);
    struct checkpoint *checkpoint = &instance->checkpoint;
    struct head heads[SIM_TARGETS + 1];
    checkpoint->offset = checkpoint->read = source->bookmark.position;
    size_t head_count = find_heads(instance, heads, &checkpoint->offset);
    checkpoint->writer = source->writer;
    checkpoint->lineage = source->lineage;
    if (source->bookmark.anchor.offset > checkpoint->anchor.offset)
        checkpoint->anchor = source->bookmark.anchor;
    checkpoint_add_mark(checkpoint, heads, head_count, source->configured_delay_ms,
                        sim->mistake == SIM_LETS_HELD_TARGETS_PIN ? 0 : wall_ms(instance));

    /* Until a first commit there is no lineage to share, and all that is stored is repeated. */
    if ((sim->troubles & SIM_CRASHES) && sim->committed.offset >= 0 && sim_pick(sim, 10) == 0)
        return;
    instance->has_changes = false;
    sim->committed = *checkpoint;
    if (sim->mistake == SIM_COMMITS_ONCE_STORED)
        sim->committed.offset = checkpoint->read;
    if (sim->mistake == SIM_COMMITS_NO_MARKS)
        sim->committed.mark_count = 0;
    g_autofree char *text = sim->is_traced ? checkpoint_format(&sim->committed) : NULL;
    SIM_TRACE(sim, "%c commits %" PRId64 " %s", sim_name(instance), sim->committed.offset, text);
}
