import com.fasterxml.jackson.databind.JsonNode;
import org.apache.spark.sql.SparkSession;

/** Runs SQL in a Spark that starts on first use. Each warehouse gets a session with catalogs of its own. */
class SparkSql {
  private static SparkSession root;
  private static SparkSession session;
  private static String sessionWarehouse;

  static Object answer(String operation, JsonNode request) {
    var result = sessionOn(request.get("warehouse").asText()).sql(request.get("sql").asText());
    if (operation.equals("spark-drain")) {
      result.write().format("noop").mode("overwrite").save();
      return null;
    }
    return result.collectAsList().stream().map(Spelling::ofSpark).toList();
  }

  private static SparkSession sessionOn(String warehouse) {
    if (root == null) {
      root =
          SparkSession.builder()
              .master("local[*]")
              .config("spark.ui.enabled", "false")
              .config("spark.log.level", "ERROR")
              .config("spark.driver.host", "127.0.0.1")
              .config("spark.sql.extensions", "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
              .config("spark.sql.session.timeZone", "UTC")
              .config("spark.sql.datetime.java8API.enabled", "true")
              .config("spark.sql.shuffle.partitions", Runtime.getRuntime().availableProcessors())
              .getOrCreate();
    }
    if (!warehouse.equals(sessionWarehouse)) {
      session = root.newSession();
      sessionWarehouse = warehouse;
      addCatalog("default", "jdbc");
      Tables.catalogProperties(warehouse).forEach((k, v) -> session.conf().set("spark.sql.catalog.default." + k, v));
      addCatalog("hadoop", "hadoop");
      session.conf().set("spark.sql.catalog.hadoop.warehouse", warehouse + "/hadoop");
      session.conf().set("spark.sql.defaultCatalog", "default");
      SparkSession.setActiveSession(session);
    }
    return session;
  }

  private static void addCatalog(String name, String type) {
    String key = "spark.sql.catalog." + name;
    session.conf().set(key, "org.apache.iceberg.spark.SparkCatalog");
    session.conf().set(key + ".type", type);
    // Other engines commit between our statements.
    session.conf().set(key + ".cache-enabled", "false");
  }
}
