import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;

/** Answers one JSON request a line, so that a whole test run pays for one JVM. */
public class Bridge {
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) throws Exception {
    PrintStream replies = System.out;
    System.setOut(System.err);
    Configurator.setRootLevel(Level.ERROR);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Object reply;
      try {
        reply = Collections.singletonMap("result", answer(JSON.readTree(line)));
      } catch (Throwable failure) {
        var trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        reply = Collections.singletonMap("error", trace.toString());
      }
      replies.write(JSON.writeValueAsBytes(reply));
      replies.println();
      replies.flush();
    }
    System.exit(0);
  }

  private static Object answer(JsonNode request) throws Exception {
    String operation = request.get("op").asText();
    if (operation.startsWith("spark-")) {
      return SparkSql.answer(operation, request);
    }
    try (var tables = new Tables(request)) {
      return switch (operation) {
        case "rows" -> Reader.rows(tables.readOnly(), request);
        case "files" -> Reader.files(tables.readOnly());
        case "locate" -> tables.metadataLocation();
        case "create" -> tables.create().location();
        case "write" -> Writer.commit(tables.load(), request);
        default -> throw new IllegalArgumentException("unknown operation " + operation);
      };
    }
  }
}
