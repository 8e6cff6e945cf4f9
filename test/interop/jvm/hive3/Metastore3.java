import java.net.InetSocketAddress;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.api.Catalog;
import org.apache.hadoop.hive.metastore.api.CreateCatalogRequest;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.security.TUGIContainingTransport;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * A Hive 3 metastore on Derby with the catalogs "hive" and "spark". The argument is its warehouse.
 *
 * <p>Spark's Hive client is too old to name a catalog, so there are two ports: the default catalog
 * of the first is "hive", and that of the second is "spark".
 */
public class Metastore3 {
  public static void main(String[] args) throws Exception {
    System.setProperty("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
    System.setProperty("metastore.warehouse.dir", "file://" + args[0] + "/hive");
    System.setProperty("metastore.schema.verification", "false");
    System.setProperty("datanucleus.schema.autoCreateAll", "true");
    // The defaults name classes of Hive's query engine.
    System.setProperty("metastore.expression.proxy", "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy");
    System.setProperty("metastore.task.threads.always", "org.apache.hadoop.hive.metastore.events.EventCleanerTask");
    TxnDbUtil.prepDb(MetastoreConf.newMetastoreConf()); // The tables of locks.
    var first = handler("hive");
    first.create_catalog(new CreateCatalogRequest(new Catalog("spark", "file://" + args[0] + "/spark")));
    System.out.println("ports " + serve(first) + " " + serve(handler("spark")));
  }

  static IHMSHandler handler(String defaultCatalog) throws Exception {
    var conf = MetastoreConf.newMetastoreConf();
    conf.set("metastore.catalog.default", defaultCatalog);
    return RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("metastore", conf, false), false);
  }

  static int serve(IHMSHandler handler) throws Exception {
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", 0));
    var settings = new TThreadPoolServer.Args(socket)
        .processor(new TUGIBasedProcessor<>(handler))
        .transportFactory(new TUGIContainingTransport.Factory());
    new Thread(new TThreadPoolServer(settings)::serve).start();
    return socket.getServerSocket().getLocalPort();
  }
}
