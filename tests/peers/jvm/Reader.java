import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.util.SnapshotUtil;

/** Reads a table with Java Iceberg alone. */
class Reader {
  static List<Object> rows(Table table, JsonNode request) throws IOException {
    var scan = IcebergGenerics.read(table);
    Schema schema = table.schema();
    if (request.hasNonNull("snapshot")) {
      long snapshot = request.get("snapshot").asLong();
      scan = scan.useSnapshot(snapshot);
      schema = SnapshotUtil.schemaFor(table, snapshot);
    }
    var rows = new ArrayList<Object>();
    try (var records = scan.build()) {
      for (var record : records) {
        rows.add(Spelling.ofIceberg(schema.asStruct(), record));
      }
    }
    return rows;
  }

  static List<Object> files(Table table) throws IOException {
    var files = new ArrayList<Object>();
    try (var tasks = table.newScan().planFiles()) {
      for (var task : tasks) {
        var deletes = task.deletes().stream().map(d -> d.content() + " " + d.format()).toList();
        files.add(
            Map.of(
                "path", task.file().location(),
                "format", task.file().format().name(),
                "rows", task.file().recordCount(),
                "bytes", task.file().fileSizeInBytes(),
                "partition", task.spec().partitionToPath(task.file().partition()),
                "deletes", deletes));
      }
    }
    return files;
  }
}
