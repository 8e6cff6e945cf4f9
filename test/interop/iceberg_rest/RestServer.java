import java.net.InetSocketAddress;
import java.util.HashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;

/** Iceberg's REST servlet on loopback, over a JDBC catalog whose properties are KEY=VALUE arguments. */
public class RestServer {
  public static void main(String[] args) throws Exception {
    var properties = new HashMap<String, String>();
    for (String argument : args) {
      String[] pair = argument.split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    var hadoop = new Configuration();
    hadoop.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    var catalog = new JdbcCatalog();
    catalog.setConf(hadoop);
    catalog.initialize("rest", properties);

    var context = new ServletContextHandler();
    context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(context);
    // Names may hold escaped slashes, and a control character parts a namespace's levels.
    context.getServletHandler().setDecodeAmbiguousURIs(true);
    var connector = (ServerConnector) server.getConnectors()[0];
    connector
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.UNSAFE);
    server.start();
    System.out.println("listening http://127.0.0.1:" + connector.getLocalPort());
  }
}
