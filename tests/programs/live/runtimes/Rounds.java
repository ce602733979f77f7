import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Threads repeat one computation, with the null pointers, monitors and garbage that make the JVM take signals and
 * safepoints. Each line of input gets the rounds and the wrong ones.
 */
public class Rounds {
  static final AtomicLong rounds = new AtomicLong();
  static final AtomicLong wrong = new AtomicLong();

  static synchronized long round() {
    List<String> words = new ArrayList<>();
    for (int i = 0; i < 5000; i++) words.add(i % 1000 == 0 ? null : Integer.toString(i * 7919));
    long sum = 0;
    for (String word : words) {
      try {
        sum = sum * 31 + word.hashCode();
      } catch (NullPointerException absent) {
        sum += 1;
      }
    }
    return sum;
  }

  static void work(long expected) {
    try {
      for (; ; Thread.sleep(1)) {
        if (round() != expected) wrong.incrementAndGet();
        if (rounds.incrementAndGet() % 200 == 0) System.gc();
      }
    } catch (InterruptedException unexpected) {
      wrong.incrementAndGet();
    }
  }

  public static void main(String[] arguments) throws Exception {
    long expected = round();
    for (int i = 0; i < 3; i++) new Thread(() -> work(expected)).start();
    System.out.println("ready");
    while (System.in.read() >= 0) System.out.println(rounds + " " + wrong);
    System.exit(0);
  }
}
