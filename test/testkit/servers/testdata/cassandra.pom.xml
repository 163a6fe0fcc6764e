<!-- What the tests run as Cassandra. .ci/install copies these jars to /opt/candor-ci/cassandra. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>candor.test</groupId>
  <artifactId>cassandra</artifactId>
  <version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.cassandra</groupId><artifactId>cassandra-all</artifactId><version>5.0.6</version></dependency>
  </dependencies>
</project>
