import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;

/** `write FOLDER FILES` makes a table of one manifest. `plan FOLDER RUNS` prints wall and CPU seconds, and files. */
public class Planning {
  static final int COLUMNS = 16;
  static final int FILES_A_DAY = 1000;

  public static void main(String[] args) throws Exception {
    var settings = new Configuration();
    settings.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    var tables = new HadoopTables(settings);
    int count = Integer.parseInt(args[2]);
    if (args[0].equals("write")) {
      write(tables, args[1], count);
    } else {
      for (int run = 0; run < count; run++) {
        plan(tables, args[1]);
      }
    }
  }

  static void write(HadoopTables tables, String folder, int files) throws Exception {
    var schema = new Schema(IntStream.rangeClosed(1, COLUMNS)
        .mapToObj(id -> Types.NestedField.optional(id, id == 1 ? "day" : "c" + id, Types.LongType.get())).toList());
    Table table = tables.create(schema, PartitionSpec.builderFor(schema).identity("day").build(), folder);
    var random = new SplittableRandom(1);
    var writer = ManifestFiles.write(2, table.spec(), table.io().newOutputFile(folder + "/metadata/m.avro"), null);
    for (int i = 0; i < files; i++) {
      String partition = "day=" + i / FILES_A_DAY;
      var name = new java.util.UUID(random.nextLong(), random.nextLong());
      writer.add(DataFiles.builder(table.spec())
          .withPath(folder + "/data/" + partition + "/" + name + ".parquet")
          .withPartitionPath(partition)
          .withFileSizeInBytes(random.nextLong(80_000_000, 120_000_000))
          .withMetrics(metrics(random, i / FILES_A_DAY))
          .build());
    }
    writer.close();
    table.newFastAppend().appendManifest(writer.toManifestFile()).commit();
  }

  static Metrics metrics(SplittableRandom random, long day) {
    long rows = random.nextLong(3_000_000, 5_000_000);
    Map<Integer, Long> sizes = new HashMap<>(), values = new HashMap<>(), nulls = new HashMap<>();
    Map<Integer, ByteBuffer> lower = new HashMap<>(), upper = new HashMap<>();
    for (int id = 1; id <= COLUMNS; id++) {
      sizes.put(id, random.nextLong(1_000_000, 12_000_000));
      values.put(id, rows);
      nulls.put(id, 0L);
      lower.put(id, Conversions.toByteBuffer(Types.LongType.get(), id == 1 ? day : random.nextLong(1000)));
      upper.put(id, Conversions.toByteBuffer(Types.LongType.get(), id == 1 ? day : random.nextLong(2000, 1_000_000)));
    }
    return new Metrics(rows, sizes, values, nulls, null, lower, upper);
  }

  /** Only the list of files: it neither groups them into tasks nor keeps or serialises them. */
  static void plan(HadoopTables tables, String folder) throws Exception {
    var process = ProcessHandle.current();
    long wall = System.nanoTime(), cpu = process.info().totalCpuDuration().orElseThrow().toNanos(), files = 0;
    try (var tasks = tables.load(folder).newScan().filter(Expressions.equal("c2", 1500L)).planFiles()) {
      for (var unused : tasks) {
        files++;
      }
    }
    cpu = process.info().totalCpuDuration().orElseThrow().toNanos() - cpu;
    System.out.println((System.nanoTime() - wall) / 1e9 + " " + cpu / 1e9 + " " + files);
  }
}
