package org.apache.iceberg.rest;

import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.server.Server;

/**
 * Iceberg's REST servlet over a warehouse's catalog.db, on loopback. Prints its address; ends with its input.
 * Further arguments are the catalog's properties, as key=value.
 */
public class RestServer {
  public static void main(String[] args) throws Exception {
    String warehouse = args[0];
    var catalog = new JdbcCatalog();
    catalog.setConf(new Configuration());
    var properties =
        new HashMap<>(Map.of("uri", "jdbc:sqlite:" + warehouse + "/catalog.db", "warehouse", warehouse, "clients", "1"));
    for (int i = 1; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    catalog.initialize("default", properties);
    var handler = new ServletContextHandler();
    handler.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(handler);
    server.start();
    System.out.println("http://127.0.0.1:" + server.getURI().getPort());
    System.in.readAllBytes();
    System.exit(0);
  }
}
