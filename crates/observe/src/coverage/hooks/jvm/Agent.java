// Every class loader leaves a package under "java" to the JVM, even in OSGi, so all see this one.
package java.forkspec;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel.MapMode;
import java.security.ProtectionDomain;
import java.util.HashSet;
import java.util.Set;

/**
 * Notes which of the project's classes load, and which of their methods begin. Each has a byte in
 * a mapped file, so a JVM that is busy or killed loses nothing. After an edit, run
 * scripts/build-jvm-agent.
 */
public final class Agent implements ClassFileTransformer {
  private static final String FOLDER = "/.forkspec/coverage/";
  private static final String REPORT = "/spectest/coverage/.jvm-";
  /** The file has holes, so its size costs nothing. */
  private static final int CAPACITY = 1 << 23;
  private static final int FAILED = 0;

  private static ByteBuffer hits;

  private final Set<String> packages = new HashSet<>();
  private final FileOutputStream list;
  private int next = 1;

  public static void premain(String options, Instrumentation instrumentation) {
    try {
      // The option was given twice.
      if (hits != null) return;
      Agent agent = new Agent();
      Class<?>[] early = instrumentation.getAllLoadedClasses();
      instrumentation.addTransformer(agent);
      // Such as a class loader that the command line names.
      for (Class<?> loaded : early) {
        if (!loaded.isArray() && agent.isWanted(loaded.getName().replace('.', '/'))) hit(FAILED);
      }
      // This tells forkspec that the process has a hook. Without it, all that it opens counts whole.
      new FileOutputStream(FOLDER + "log", true).close();
    } catch (IOException | RuntimeException unhooked) {
      return;
    }
  }

  /** Each method of the project's calls this first. */
  public static void hit(int place) {
    if (hits.get(place) == 0) hits.put(place, (byte) 1);
  }

  private Agent() throws IOException {
    try (RandomAccessFile file = new RandomAccessFile(FOLDER + "jvm-packages", "r")) {
      byte[] bytes = new byte[(int) file.length()];
      file.readFully(bytes);
      for (String name : new String(bytes, "UTF-8").split("\n")) packages.add(name);
    }
    int number = 0;
    while (!new File(REPORT + number + ".classes").createNewFile()) number++;
    list = new FileOutputStream(REPORT + number + ".classes", true);
    try (RandomAccessFile file = new RandomAccessFile(REPORT + number + ".hits", "rw")) {
      hits = file.getChannel().map(MapMode.READ_WRITE, 0, CAPACITY);
    }
  }

  @Override
  public byte[] transform(ClassLoader loader, String given, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    try {
      // A loader need not say which class it defines.
      if (given != null && !isWanted(given)) return null;
      ClassFile file = new ClassFile(bytes);
      return isWanted(file.name) ? add(file) : null;
    } catch (Throwable error) {
      hit(FAILED);
      return null;
    }
  }

  private boolean isWanted(String name) {
    return !name.startsWith("java/") && packages.contains("/" + name.substring(0, Math.max(0, name.lastIndexOf('/'))));
  }

  private synchronized byte[] add(ClassFile file) throws IOException {
    byte[] rewritten = file.rewrite(next + 1);
    StringBuilder line = new StringBuilder().append(next);
    append(line, file.name);
    append(line, file.source);
    if (rewritten == null) {
      file.methods.clear();
      file.methods.add("?");
    }
    for (String method : file.methods) append(line, method);
    int first = next;
    if (first + file.methods.size() >= CAPACITY) throw new IOException("too many methods");
    next += 1 + file.methods.size();
    list.write(line.append('\n').toString().getBytes("UTF-8"));
    hit(first);
    return rewritten;
  }

  private static void append(StringBuilder line, String field) {
    line.append('\t').append(field.replace('\t', ' ').replace('\n', ' '));
  }
}
