import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.WriterFactories;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.types.Types;

/** Commits new rows and equality deletes, which Spark SQL cannot write, as one snapshot. */
class Writer {
  static long commit(Table table, JsonNode request) throws IOException {
    var keyNames = new ArrayList<String>();
    request.get("key").forEach(name -> keyNames.add(name.asText()));
    Schema keySchema = keyNames.isEmpty() ? null : table.schema().select(keyNames);
    var format = FileFormat.fromString(table.properties().getOrDefault("write.format.default", "parquet"));
    var factory = WriterFactories.of(table, format, keySchema);
    var outputs = OutputFileFactory.builderFor(table, 1, 1).format(format).build();
    var delta = request.get("deletes").isEmpty() ? null : table.newRowDelta();
    var append = delta == null ? table.newAppend() : null;

    for (var group : byPartition(table, request.get("rows"), table.schema()).entrySet()) {
      var partition = table.spec().isPartitioned() ? group.getKey() : null;
      var writer = factory.newDataWriter(outputs.newOutputFile(), table.spec(), partition);
      try (writer) {
        group.getValue().forEach(writer::write);
      }
      if (delta == null) {
        append.appendFile(writer.toDataFile());
      } else {
        delta.addRows(writer.toDataFile());
      }
    }
    for (var group : byPartition(table, request.get("deletes"), keySchema).entrySet()) {
      var partition = table.spec().isPartitioned() ? group.getKey() : null;
      var writer = factory.newEqualityDeleteWriter(outputs.newOutputFile(), table.spec(), partition);
      try (writer) {
        group.getValue().forEach(writer::write);
      }
      delta.addDeletes(writer.toDeleteFile());
    }
    (delta == null ? append : delta).commit();
    return table.currentSnapshot().snapshotId();
  }

  /** Each row must hold the partition columns, even where `written` leaves them out. */
  private static Map<PartitionKey, List<Record>> byPartition(Table table, JsonNode rows, Schema written) {
    Types.StructType whole = table.schema().asStruct();
    var wrapper = new InternalRecordWrapper(whole);
    var groups = new LinkedHashMap<PartitionKey, List<Record>>();
    var key = new PartitionKey(table.spec(), table.schema());
    for (JsonNode row : rows) {
      for (var field : table.spec().fields()) {
        String source = table.schema().findColumnName(field.sourceId());
        if (row.at("/" + source.replace('.', '/')).isMissingNode()) {
          throw new IllegalArgumentException(row + " lacks the partition column " + source);
        }
      }
      if (table.spec().isPartitioned()) {
        key.partition(wrapper.wrap((Record) Spelling.parse(whole, row)));
      }
      groups.computeIfAbsent(key.copy(), k -> new ArrayList<>()).add((Record) Spelling.parse(written.asStruct(), row));
    }
    return groups;
  }
}
