import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Two threads of an executor, with the fault that the argument names. */
public class Shop {
  static final Object monitor = new Object();
  static final ReentrantLock lock = new ReentrantLock();
  static final Random dice = new Random(1);
  static volatile long sink;

  static void price(long x) {
    for (int i = 0; i < 1_000_000; i++) x = x * 31 + (x >>> 7); // the work
    sink = x;
  }

  static void serve(String way, int number) {
    for (int order = 0; order < (way.equals("uneven") && number == 0 ? 60 : 500); order++) {
      if (way.equals("monitor")) {
        synchronized (monitor) { price(order); }
      } else if (way.equals("lock")) {
        lock.lock();
        price(order);
        lock.unlock();
      } else {
        price(order);
        price(order);
      }
    }
  }

  static void draw() {
    long sum = 0;
    for (int i = 0; i < 20_000_000; i++) sum += dice.nextInt(6);
    sink = sum;
  }

  static void hoard() {
    List<long[]> kept = new ArrayList<>();
    for (int i = 0; i < 2_000_000; i++) kept.add(new long[1]);
    for (int round = 0; round < 8; round++) System.gc();
    sink = kept.size();
  }

  static void dispatch(ExecutorService pool) throws InterruptedException {
    for (int batch = 0; batch < 20; batch++) {
      for (int order = 0; order < 20; order++) pool.execute(() -> price(sink));
      Thread.sleep(50);
    }
  }

  public static void main(String[] arguments) throws InterruptedException {
    if (arguments[0].equals("collector")) hoard();
    ExecutorService pool = Executors.newFixedThreadPool(2);
    if (arguments[0].equals("pause")) {
      dispatch(pool);
    } else if (arguments[0].equals("dice")) {
      for (int thread = 0; thread < 2; thread++) pool.execute(Shop::draw);
    } else {
      for (int number : new int[] {0, 1}) pool.execute(() -> serve(arguments[0], number));
    }
    pool.shutdown();
    if (arguments.length > 1 && pool.awaitTermination(1, TimeUnit.HOURS)) System.exit(0);
    System.out.println(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments());
  }
}
