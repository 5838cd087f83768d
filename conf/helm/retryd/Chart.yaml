apiVersion: v2
name: retryd
description: The retry service for Apache Kafka
version: 0.1.0
appVersion: 0.1.0
