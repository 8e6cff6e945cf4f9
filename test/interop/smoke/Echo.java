import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Prints the name of the class it is asked to load, then echoes its input. */
public class Echo {
  public static void main(String[] args) throws Exception {
    System.out.println(new Echo().simpleName(args[0]));
    new BufferedReader(new InputStreamReader(System.in)).lines().forEach(System.out::println);
  }

  public String simpleName(String className) throws Exception {
    return Class.forName(className, false, Echo.class.getClassLoader()).getSimpleName();
  }
}
