package io.retryd;

import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * A wrapper to publish.
 *
 * @param kind the event that its acknowledgement is
 * @param errorType empty for a follower
 * @param isOrdered whether it keeps a place in its key's order
 */
record Outgoing(
    ProducerRecord<byte[], byte[]> record, Event.Kind kind, String errorType, boolean isOrdered) {}
