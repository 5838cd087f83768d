/* Prints the CPU time of a record that succeeds, with the library or without. */
#include <retryd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MODE = 1, BROKERS, TOPIC, GROUP, PREFIX, COUNT, ARGUMENTS };

static int handle(retryd_record *record, void *opaque)
{
    static long seen;
    static clock_t at_half;
    long count = *(long *)opaque, half = count / 2;
    if (++seen == half) {
        at_half = clock();
    } else if (seen == count) {
        double seconds = (double)(clock() - at_half) / CLOCKS_PER_SEC;
        printf("{\"cpu_us\": %f}\n", seconds * 1e6 / (double)(count - half));
        _Exit(fflush(stdout) != 0);
    }
    return 0;
}

static void run_library(char **argv, long *count, retryd_error *error)
{
    retryd_config *config = retryd_config_new(argv[GROUP]);
    retryd_config_set_kafka(config, "bootstrap.servers", argv[BROKERS]);
    retryd_config_set_kafka(config, "auto.offset.reset", "earliest");
    retryd_config_set_prefix(config, argv[PREFIX]);
    retryd_config_set_destination(config, RETRYD_ORIGINAL_TOPIC);
    const char *topic = argv[TOPIC];
    retryd_consumer *consumer = retryd_consumer_new(config, &topic, 1, handle, count, error);
    retryd_config_free(config);
    if (consumer)
        retryd_consumer_run(consumer, error);
}

static void run_bare(char **argv, long *count, retryd_error *error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", argv[BROKERS], NULL, 0);
    rd_kafka_conf_set(conf, "group.id", argv[GROUP], NULL, 0);
    rd_kafka_conf_set(conf, "auto.offset.reset", "earliest", NULL, 0);
    rd_kafka_t *consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, error->text, sizeof error->text);
    if (!consumer)
        return;
    rd_kafka_poll_set_consumer(consumer);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, argv[TOPIC], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer, topics);
    while (!code) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, 1000);
        if (!message)
            continue;
        code = message->err;
        handle(NULL, count);
        rd_kafka_message_destroy(message);
    }
    snprintf(error->text, sizeof error->text, "%s", rd_kafka_err2str(code));
}

int main(int argc, char **argv)
{
    retryd_error error = { "usage: cost-c bare|library BROKERS TOPIC GROUP PREFIX COUNT" };
    if (argc == ARGUMENTS) {
        long count = strtol(argv[COUNT], NULL, 10);
        (strcmp(argv[MODE], "library") == 0 ? run_library : run_bare)(argv, &count, &error);
    }
    fprintf(stderr, "%s\n", error.text);
    return 1;
}
