/* The simulation's broker: a retry topic's partition, the group's commit, and the targets. */
#include "sim.h"

struct slice sim_target_name(int target)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
    G_STATIC_ASSERT(SIM_TARGETS < sizeof letters);
    return target == SIM_DEAD_LETTERS ? NO_SLICE : (struct slice){ &letters[target], 1 };
}

static void add_header(struct sim_record *made, const char *name, struct slice value)
{
    made->headers[made->record.header_count++] = (struct header){ slice_of(name), value };
}

static void wrap(struct sim_record *made, const char *id)
{
    struct wrapper wrapper;
    wrapper_init(&wrapper);
    wrapper.original.topic = sim_target_name(made->target);
    wrapper.id = slice_of(id);
    wrapper.delay_ms = (uint64_t)made->delay_ms;
    wrapper_encode(&wrapper, made->value);
    wrapper_clear(&wrapper);
}

/* Gives the record one of the forms that a retry topic takes, or none of them. */
static void choose_form(struct sim *sim, struct sim_record *made, const char *id)
{
    int form = sim_pick(sim, 16);
    if (form < 8) {
        wrap(made, id);
        return;
    }
    g_string_assign(made->value, id);
    if (form == 8)
        return;

    add_header(made, "retryd-target", sim_target_name(made->target));
    if (form == 9) {
        made->deliver_at_ms = sim->now_ms + made->delay_ms - 1000;
        made->delay_ms = 0;
        g_snprintf(made->text, sizeof made->text, "%" PRId64, made->deliver_at_ms);
        add_header(made, "retryd-deliver-at", slice_of(made->text));
    } else if (form < 12) {
        g_snprintf(made->text, sizeof made->text, "%" PRId64 "ms, 1h", made->delay_ms);
        add_header(made, "retryd-delays", slice_of(made->text));
    } else {
        made->delay_ms = -1;
    }
}

void sim_append(struct sim *sim)
{
    static const int64_t delays_ms[] = { 0, 100, 500, 500, 2000, 2000, 4050, 9000 };
    struct sim_record *made = &sim->records[sim->score.records];
    *made = (struct sim_record){
        .record = { slice_of("retry"), 0, sim_end_offset(sim), sim->now_ms,
                    .headers = made->headers },
        .value = g_string_new(NULL),
        .target = sim_pick(sim, sim->target_count),
        .appended_ms = sim->now_ms,
    };
    made->delay_ms = delays_ms[sim_pick(sim, G_N_ELEMENTS(delays_ms))];
    if ((sim->troubles & SIM_SKEW) && sim_pick(sim, 4) == 0)
        made->record.timestamp_ms =
            sim_pick(sim, 8) == 0 ? ABSENT : sim->now_ms + sim_pick(sim, 10000) - 5000;

    char id[16];
    g_snprintf(id, sizeof id, "record %d", sim->score.records++);
    choose_form(sim, made, id);
    made->record.value = slice_of_string(made->value);
    SIM_TRACE(sim, "%s is at offset %" PRId64 ", for target %d after %" PRId64, id,
              made->record.offset, made->target, made->delay_ms);
}

int64_t sim_low_offset(const struct sim *sim)
{
    return sim->low - sim->first;
}

int64_t sim_end_offset(const struct sim *sim)
{
    return sim->score.records - sim->first;
}

static bool is_stored(const struct sim *sim, const struct sim_record *record)
{
    for (int i = 0; i < SIM_INSTANCES; i++) {
        const struct sim_store *store = &sim->instances[i].store;
        for (int r = 0; r < store->row_count; r++) {
            if (store->rows[r].record == record)
                return true;
        }
    }
    return false;
}

void sim_delete_before(struct sim *sim, int record)
{
    SIM_TRACE(sim, "Kafka deletes all before record %d", record);
    for (; sim->low < record; sim->low++) {
        struct sim_record *gone = &sim->records[sim->low];
        gone->has_left_kafka = true;
        gone->had_no_copy = !is_stored(sim, gone);
    }
}

struct checkpoint sim_read_checkpoint(const struct sim *sim)
{
    struct checkpoint checkpoint;
    g_autofree char *text = checkpoint_format(&sim->committed);
    checkpoint_parse(&checkpoint, sim->committed.offset, slice_of(text));
    return checkpoint;
}

/* The earliest true time that the contract allows, given how wrong the instance's clock is. */
static int64_t earliest_ms(const struct sim_instance *instance, const struct sim_row *row)
{
    const struct sim_record *record = row->record;
    if (record->deliver_at_ms != 0)
        return record->deliver_at_ms - instance->skew_ms;

    int64_t start_ms = record->appended_ms + instance->least_skew_ms;
    if (record->record.timestamp_ms != ABSENT)
        start_ms = MIN(start_ms, record->record.timestamp_ms);
    return start_ms + row->delay_ms - instance->skew_ms;
}

void sim_deliver(struct sim_instance *instance, const struct sim_row *row)
{
    struct sim *sim = instance->sim;
    SIM_TRACE(sim, "%c sends record %td to %d", sim_name(instance), row->record - sim->records,
              row->target);
    row->record->deliveries++;
    row->record->delivered_ms = sim->now_ms;
    row->record->left_out_of_order = sim->behind_at_ms == sim->now_ms;
    if (row->target != SIM_DEAD_LETTERS)
        sim->score.early += sim->now_ms < earliest_ms(instance, row);
}
