import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.spark.sql.SparkSession;

/** A local Spark with default settings. Runs each line of input as SQL, and prints "done N" after the Nth. */
public final class WarmSpark {
  public static void main(String[] args) throws Exception {
    SparkSession spark =
        SparkSession.builder()
            .master("local[*]")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .config(
                "spark.sql.extensions",
                "org.apache.paimon.spark.extensions.PaimonSparkSessionExtensions,"
                    + "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
            .getOrCreate();
    var statements = new BufferedReader(new InputStreamReader(System.in));
    int done = 0;
    for (String statement; (statement = statements.readLine()) != null; ) {
      spark.sql(statement).collectAsList();
      System.out.println("done " + ++done + ".");
    }
    spark.stop();
  }
}
