<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.retryd</groupId>
    <artifactId>retryd-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>retryd-spring</artifactId>
  <description>Sends the records that a @KafkaListener fails to retryd.</description>

  <dependencies>
    <dependency>
      <groupId>io.retryd</groupId>
      <artifactId>retryd-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.kafka</groupId>
      <artifactId>spring-kafka</artifactId>
      <version>4.2.0</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${checkout}/${out}/spring</directory>
  </build>
</project>
