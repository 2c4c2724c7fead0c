import com.fasterxml.jackson.databind.JsonNode;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalog;

/** Finds a request's table: a metadata file, a Hadoop folder, or a name in a warehouse's or a REST catalog. */
class Tables implements AutoCloseable {
  private static final Configuration HADOOP = new Configuration();
  private static final Map<JsonNode, RESTCatalog> REST_CATALOGS = new HashMap<>();
  private final JsonNode request;
  private final String name;
  private JdbcCatalog catalog;

  Tables(JsonNode request) {
    this.request = request;
    this.name = request.get("table").asText();
  }

  static Map<String, String> catalogProperties(String warehouse) {
    // SQLite lets one connection's open read block another's write, so the pool holds one.
    return Map.of("uri", "jdbc:sqlite:" + warehouse + "/catalog.db", "warehouse", warehouse, "clients", "1");
  }

  private JdbcCatalog catalog() {
    catalog = new JdbcCatalog();
    catalog.setConf(HADOOP);
    catalog.initialize("default", catalogProperties(request.get("warehouse").asText()));
    return catalog;
  }

  private static RESTCatalog restCatalog(JsonNode settings) {
    var properties = new HashMap<String, String>();
    settings.fields().forEachRemaining(e -> properties.put(e.getKey(), e.getValue().asText()));
    var rest = new RESTCatalog();
    rest.setConf(HADOOP);
    rest.initialize("default", properties);
    return rest;
  }

  Table load() {
    if (request.hasNonNull("rest")) {
      return REST_CATALOGS.computeIfAbsent(request.get("rest"), Tables::restCatalog).loadTable(TableIdentifier.parse(name));
    }
    return name.contains("/") ? new HadoopTables(HADOOP).load(name) : catalog().loadTable(TableIdentifier.parse(name));
  }

  Table create() {
    Schema schema = SchemaParser.fromJson(request.get("schema").toString());
    var spec = PartitionSpec.builderFor(schema);
    request.get("partition_by").forEach(column -> spec.identity(column.asText()));
    var properties = new HashMap<String, String>();
    request.get("properties").fields().forEachRemaining(e -> properties.put(e.getKey(), e.getValue().asText()));
    return name.contains("/")
        ? new HadoopTables(HADOOP).create(schema, spec.build(), properties, name)
        : catalog().createTable(TableIdentifier.parse(name), schema, spec.build(), properties);
  }

  String metadataLocation() {
    return name.endsWith(".metadata.json")
        ? name
        : ((HasTableOperations) load()).operations().current().metadataFileLocation();
  }

  Table readOnly() {
    if (request.hasNonNull("rest")) {
      return load();
    }
    String location = metadataLocation();
    var io = new MovedFiles(request.get("cwd").asText());
    if (request.hasNonNull("moved_to")) {
      io.from = TableMetadataParser.read(io, location).location().replaceFirst("^\\./", "");
      io.to = request.get("moved_to").asText();
    }
    return new BaseTable(new StaticTableOperations(location, io), name);
  }

  @Override
  public void close() {
    if (catalog != null) {
      catalog.close();
    }
  }

  /** A JVM cannot change its working folder, so relative and relocated paths are mapped here. */
  private static class MovedFiles extends HadoopFileIO {
    private final String cwd;
    String from;
    String to;

    MovedFiles(String cwd) {
      super(HADOOP);
      this.cwd = cwd;
    }

    private String resolve(String recorded) {
      String path = recorded.replaceFirst("^\\./", "");
      if (from != null && path.startsWith(from)) {
        return to + path.substring(from.length());
      }
      return path.startsWith("file:") ? path : Path.of(cwd).resolve(path).toString();
    }

    @Override
    public InputFile newInputFile(String path) {
      return super.newInputFile(resolve(path));
    }

    @Override
    public InputFile newInputFile(String path, long length) {
      return super.newInputFile(resolve(path), length);
    }
  }
}
