#include "cli/flags.h"

#include "cli/remote.h"

const struct flag flags[] = {
    { "topic", FLAGS_FILTER | FLAGS_TOPIC, "TOPIC", "Only records of this topic" },
    { "group", FLAGS_FILTER | FLAGS_GROUP, "GROUP",
      "Only those that failed in this consumer group" },
    { "key", FLAGS_FILTER | FLAGS_KEY, "KEY", "Only those with exactly this key" },
    { "request-id", FLAGS_FILTER, "ID", "Only those with this request id" },
    { "error", FLAGS_FILTER, "TEXT", "Only those whose last error has this text" },
    { "text", FLAGS_FILTER, "TEXT", "Only those whose value has this text" },
    { "cause", FLAGS_DEAD_FILTER, "CAUSE", "Only this row of `retryd dead groups`" },
    { "reason", FLAGS_DEAD_FILTER, "REASON", "Only those dead for this reason" },
    { "since", FLAGS_DEAD_FILTER, "TIME", "Only those that died at or after this time" },
    { "until", FLAGS_DEAD_FILTER, "TIME", "Only those that died before this time" },
    { "ref", FLAGS_REF, "REF", "Exactly one dead letter, where several share an id" },

    { "limit", FLAGS_LIMIT, "N|all", "At most N rows (default: 50; with --json, all)", 'n' },
    { "oldest-first", FLAGS_ORDER, NULL, "Start with the oldest" },
    { "as", FLAGS_SHOW, "FORM", "The value as json, text, hex, raw or source" },

    { "key", FLAGS_EDIT, "TEXT", "Set the key", .kind = FLAG_BYTES },
    { "key-file", FLAGS_EDIT, "FILE", "Set the key to the file's bytes", .kind = FLAG_BYTES },
    { "null-key", FLAGS_EDIT, NULL, "Set the key to null" },
    { "value", FLAGS_EDIT, "TEXT", "Set the value", .kind = FLAG_BYTES },
    { "value-file", FLAGS_EDIT, "FILE", "Set the value to the file's bytes (-: standard input)",
      .kind = FLAG_BYTES },
    { "null-value", FLAGS_EDIT, NULL, "Set the value to null" },
    { "header", FLAGS_EDIT, "NAME=VALUE", "Set a header; may be repeated",
      .kind = FLAG_REPEATED_BYTES },
    { "remove-header", FLAGS_EDIT, "NAME", "Remove a header; may be repeated",
      .kind = FLAG_REPEATED_BYTES },
    { "raw", FLAGS_EDIT, NULL, "Take the key and the value as they are, whatever their schemas" },
    { "undo", FLAGS_EDIT, NULL, "Drop all edits" },

    { "all", FLAGS_ALL, NULL, "Every one, with no filter" },
    { "decoded", FLAGS_EXPORT, NULL, "Write keys and values that have a schema as JSON" },
    { "originals", FLAGS_ERASE, NULL, "Only the originals of edited ones, which stay as edited" },
    { "status", FLAGS_ERASE, NULL, "Say how far the latest erasure is" },
    { "restore", FLAGS_IMPORT, NULL, "Add the dead letters that this deployment lacks" },
    { "dry-run", FLAGS_BULK | FLAGS_IMPORT, NULL, "Count them, and change nothing" },
    { "to", FLAGS_TARGET, "TOPIC", "Deliver to this topic instead" },
    { "rate", FLAGS_JOB, "RATE", "No faster than this, such as 500/s or 20/m" },
    { "detach", FLAGS_JOB, NULL, "Start the job, and do not wait for it" },

    { "yes", FLAGS_COMMON, NULL, "Do not ask before a bulk change", 'y' },
    { "json", FLAGS_COMMON, NULL, "Print JSON, one object a line" },
    { "url", FLAGS_COMMON, "URL", "Default: $RETRYD_URL, or " REMOTE_DEFAULT_URL },
    { "token-file", FLAGS_COMMON, "FILE", "A file with the token (default: $RETRYD_TOKEN)",
      .kind = FLAG_BYTES },
    { 0 },
};
