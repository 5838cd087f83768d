<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.springframework.boot</groupId>
    <artifactId>spring-boot-dependencies</artifactId>
    <version>3.5.7</version>
    <relativePath/>
  </parent>
  <groupId>io.retryd</groupId>
  <artifactId>retryd-stacks</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>
    The drivers' dependencies as Spring Boot 3 has them. -Dkafka.version picks another kafka-clients.
  </description>

  <dependencies>
    <dependency>
      <groupId>io.retryd</groupId>
      <artifactId>retryd-spring</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
    </dependency>
  </dependencies>

  <build>
    <directory>${project.basedir}/../../../build/clients/java/stacks</directory>
  </build>
</project>
