#!/bin/sh
# Copied to build/clients/java/driver and build/clients/spring/driver; its folder picks the program.
# The JVM is set to start fast and stay small. JAVA_OPTS replaces that, as a benchmark should.
# JAVA_STACK names older dependencies, from java.mk.
folder=$(cd "$(dirname "$0")" && pwd)
jars=$folder/../java/drivers
libraries=${JAVA_STACK:+$folder/../java/stacks/$JAVA_STACK}
case $folder in
*/spring) main=SpringDriver ;;
*) main=LoopDriver ;;
esac

# shellcheck disable=SC2086 # One word an option.
exec java ${JAVA_OPTS:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xms32m -Xmx512m} \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.log.io.retryd=info \
    -cp "$jars/retryd-drivers-0.1.0.jar:${libraries:-$jars/dependency}/*" "io.retryd.drivers.$main" "$@"
