import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.*;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.hudi.common.table.HoodieTableMetaClient;
import org.apache.hudi.common.table.TableSchemaResolver;
import org.apache.hudi.sink.compact.HoodieFlinkCompactor;
import org.apache.hudi.util.AvroSchemaConverter;

/** Runs Flink SQL, or reads Hudi tables, in a mini cluster. See the script beside this folder. */
public class Judge {
  static final Pattern SET = Pattern.compile("(?is)SET\\s+'([^']+)'\\s*=\\s*'(.*)'");
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) {
    var out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
    System.setOut(System.err); // some libraries print warnings
    try {
      if (args[0].equals("sql")) {
        sql(Files.readString(Path.of(args[1])), Map.of(), out);
      } else if (args[0].equals("compact")) {
        Compactor.run(args[1]);
      } else if (args[0].equals("session")) {
        session(Path.of(args[1]), List.of(args).subList(2, args.length), out);
      } else {
        readAll(Path.of(args[1]), List.of(args).subList(2, args.length));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0); // Hudi leaves threads running
  }

  static Configuration configure(Map<String, String> settings) {
    var all = new HashMap<String, String>();
    for (var key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
        "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
      all.put(key, "127.0.0.1");
    }
    all.put("parallelism.default", "1");
    all.put("restart-strategy", "none");
    all.put("taskmanager.memory.managed.size", "512m");
    all.put("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    all.putAll(settings);
    return Configuration.fromMap(all);
  }

  /** Hudi's compactor makes its own cluster, which only a subclass can keep to loopback. */
  static class Compactor extends StreamExecutionEnvironment {
    static void run(String table) throws Exception {
      var local = Judge.configure(Map.of("execution.target", "local", "execution.attached", "true"));
      initializeContextEnvironment(ignored -> new StreamExecutionEnvironment(local));
      // A new plan leaves out the file groups of one that is pending, so those go first.
      var flags = "--path file://" + table + " --plan-select-strategy all --compaction-tasks 2 --compaction-max-memory 512";
      HoodieFlinkCompactor.main(flags.split(" "));
      HoodieFlinkCompactor.main((flags + " --schedule --compaction-delta-commits 1").split(" "));
    }
  }

  /** Starts one cluster for many jobs, and returns the settings that reach it. Otherwise each job starts its own. */
  static Map<String, String> startCluster(int slots) throws Exception {
    var cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
        .setConfiguration(configure(Map.of("rest.bind-port", "0", "web.refresh-interval", "500"))).setNumSlotsPerTaskManager(slots).build());
    cluster.start();
    return Map.of("execution.target", "remote", "rest.port", String.valueOf(cluster.getRestAddress().get().getPort()));
  }

  /** Runs streaming jobs side by side until the JVM is killed. */
  static void session(Path address, List<String> scripts, PrintStream out) throws Exception {
    var cluster = startCluster(scripts.size());
    for (var script : scripts) {
      sql(Files.readString(Path.of(script)), cluster, out);
    }
    Files.writeString(address, "http://127.0.0.1:" + cluster.get("rest.port") + "\n");
    Thread.currentThread().join();
  }

  /** SET statements apply to the whole script; the others run in order, each to its end unless a cluster is given. */
  static void sql(String script, Map<String, String> cluster, PrintStream out) throws Exception {
    var settings = new HashMap<>(cluster);
    var statements = new ArrayList<String>();
    var statement = "";
    // Hudi's timeline server listens on every interface, and a single JVM has no need of it.
    script = script.replaceAll("'connector'\\s*=\\s*'hudi'", "$0, 'hoodie.embed.timeline.server' = 'false'");
    for (var piece : script.replaceAll("(?m)^\\s*--.*$", "").split("(?m);\\s*$")) {
      statement += piece.strip();
      if (statement.matches("(?is)EXECUTE\\s+STATEMENT\\s+SET.*") && !piece.strip().equalsIgnoreCase("END")) {
        statement += ";\n";
        continue;
      }
      var set = SET.matcher(statement);
      if (set.matches()) {
        settings.put(set.group(1), set.group(2));
      } else if (!statement.isEmpty()) {
        statements.add(statement);
      }
      statement = "";
    }
    var config = configure(settings);
    // The plain environment always starts a cluster of its own.
    var flink = cluster.isEmpty() ? TableEnvironment.create(config) : StreamTableEnvironment.create(
        new StreamExecutionEnvironment(config), EnvironmentSettings.newInstance().withConfiguration(config).build());
    for (var each : statements) {
      var result = flink.executeSql(each);
      if (each.matches("(?is)(SELECT|WITH)\\b.*")) {
        print(result, out);
      } else if (cluster.isEmpty()) {
        result.await();
      }
    }
  }

  /** Leaves one of n.jsonl and n.error for the n-th table: a reader's failure is a verdict on that table alone. */
  static void readAll(Path folder, List<String> tables) throws Exception {
    Files.createDirectories(folder);
    var cluster = configure(startCluster(1));
    cluster.setString("execution.runtime-mode", "batch");
    for (int n = 0; n < tables.size(); n++) {
      var words = List.of(tables.get(n).split("[?&]"));
      var text = new ByteArrayOutputStream();
      var out = new PrintStream(text, true, StandardCharsets.UTF_8);
      var name = n + ".jsonl";
      try {
        read(cluster, words.get(0), words.subList(1, words.size()), out);
      } catch (Exception | LinkageError failure) {
        text.reset();
        failure.printStackTrace(out);
        name = n + ".error";
      }
      Files.deleteIfExists(folder.resolve(n + ".jsonl"));
      Files.deleteIfExists(folder.resolve(n + ".error"));
      Files.write(folder.resolve(name), text.toByteArray());
    }
  }

  /** Declares the table from its own schema and hoodie.properties, and selects everything. */
  static void read(Configuration cluster, String table, List<String> overrides, PrintStream out) throws Exception {
    var path = table.contains("://") ? table : "file://" + Path.of(table).toAbsolutePath().normalize();
    var meta = HoodieTableMetaClient.builder()
        .setConf(new org.apache.hadoop.conf.Configuration()).setBasePath(path).build();
    var stored = meta.getTableConfig().getProps();
    var schemas = new TableSchemaResolver(meta);

    var columns = Schema.newBuilder();
    for (var field : DataType.getFields(AvroSchemaConverter.convertToDataType(schemas.getTableAvroSchema(false)))) {
      if (!field.getName().startsWith("_hoodie_")) {
        columns.column(field.getName(), field.getDataType());
      }
    }
    var options = new HashMap<>(Map.of("path", path, "read.tasks", "1",
        "changelog.enabled", String.valueOf(schemas.hasOperationField())));
    Map.of("table.type", "hoodie.table.type",
        "hoodie.datasource.write.recordkey.field", "hoodie.table.recordkey.fields",
        "hoodie.datasource.write.hive_style_partitioning", "hoodie.datasource.write.hive_style_partitioning",
        "precombine.field", "hoodie.table.precombine.field",
        "payload.class", "hoodie.compaction.payload.class")
        .forEach((option, key) -> {
          if (stored.containsKey(key)) {
            options.put(option, stored.getProperty(key));
          }
        });
    overrides.forEach(pair -> options.put(pair.split("=", 2)[0], pair.split("=", 2)[1]));

    var descriptor = TableDescriptor.forConnector("hudi").schema(columns.build());
    options.forEach(descriptor::option);
    var partitions = stored.getProperty("hoodie.table.partition.fields", "");
    if (!partitions.isEmpty()) {
      descriptor.partitionedBy(partitions.split(","));
    }
    var flink = StreamTableEnvironment.create(
        new StreamExecutionEnvironment(cluster), EnvironmentSettings.inBatchMode());
    flink.createTemporaryTable("snapshot", descriptor.build());
    print(flink.from("snapshot").execute(), out);
  }

  /** One object per row. A row that a changelog takes back also gets "_kind": -U or -D. */
  static void print(TableResult result, PrintStream out) throws Exception {
    var names = result.getResolvedSchema().getColumnNames();
    for (var rows = result.collect(); rows.hasNext(); out.flush()) {
      var row = rows.next();
      var cells = new LinkedHashMap<String, Object>();
      if (row.getKind() == RowKind.UPDATE_BEFORE || row.getKind() == RowKind.DELETE) {
        cells.put("_kind", row.getKind().shortString());
      }
      for (int i = 0; i < names.size(); i++) {
        if (!names.get(i).startsWith("_weir_")) {
          cells.put(names.get(i), cell(row.getField(i)));
        }
      }
      out.println(JSON.writeValueAsString(cells));
    }
  }

  /** Spells a value as `weir cat --format jsonl` does. Jackson turns bytes into base64. */
  static Object cell(Object value) {
    if (value instanceof Instant) {
      value = LocalDateTime.ofInstant((Instant) value, ZoneOffset.UTC);
    }
    if (value instanceof LocalDateTime) {
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format((LocalDateTime) value).replace('T', ' ');
    }
    if (value instanceof BigDecimal) {
      return ((BigDecimal) value).toPlainString();
    }
    if (value instanceof Object[]) {
      return Arrays.stream((Object[]) value).map(Judge::cell).toArray();
    }
    var cells = new LinkedHashMap<String, Object>();
    if (value instanceof Map) {
      ((Map<?, ?>) value).forEach((key, item) -> cells.put(String.valueOf(key), cell(item)));
      return cells;
    }
    if (value instanceof Row) {
      var row = (Row) value;
      row.getFieldNames(true).forEach(name -> cells.put(name, cell(row.getField(name))));
      return cells;
    }
    return value instanceof java.time.temporal.Temporal ? value.toString() : value;
  }
}
