<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.retryd</groupId>
    <artifactId>retryd-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../../clients/java</relativePath>
  </parent>
  <artifactId>retryd-bench</artifactId>
  <description>The benchmark's Java programs.</description>

  <properties>
    <out>build/bench/java</out>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.retryd</groupId>
      <artifactId>retryd-spring</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.quartz-scheduler</groupId>
      <artifactId>quartz</artifactId>
      <version>2.5.0</version>
    </dependency>
    <dependency>
      <groupId>org.mariadb.jdbc</groupId>
      <artifactId>mariadb-java-client</artifactId>
      <version>3.5.6</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>${slf4j.version}</version>
      <scope>runtime</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${checkout}/${out}</directory>
  </build>
</project>
