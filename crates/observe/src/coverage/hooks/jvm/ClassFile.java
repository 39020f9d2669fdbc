package java.forkspec;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Puts a call to Agent.hit before each method's code. It decodes no instruction, so a class file's
 * version doesn't matter.
 */
final class ClassFile {
  private static final int UTF8 = 1, INTEGER = 3, CLASS = 7, METHOD = 10, NAME_AND_TYPE = 12;
  private static final int LDC_W = 0x13, INVOKESTATIC = 0xb8;
  private static final int SYNTHETIC = 0x1000;
  private static final int MOST = 0xffff;
  /** The length of the call. A switch's table is aligned to 4 bytes, and must stay so. */
  private static final int SHIFT = 8;

  final String name;
  String source = "";
  /** Those that got the call, each as "name:line,line". */
  final List<String> methods = new ArrayList<>();

  private final byte[] bytes;
  private final ByteBuffer in;
  /** Where each constant's content begins. */
  private final int[] pool;
  private final int poolEnd;
  private final ByteArrayOutputStream newConstants = new ByteArrayOutputStream();
  private int constants;
  private int hit;
  private boolean overflows;

  ClassFile(byte[] bytes) throws IOException {
    this.bytes = bytes;
    in = ByteBuffer.wrap(bytes);
    skip(8);
    constants = u2();
    pool = new int[constants];
    for (int index = 1; index < constants; index++) {
      int tag = u1();
      pool[index] = in.position();
      switch (tag) {
        case UTF8: skip(u2()); break;
        case CLASS: case 8: case 16: case 19: case 20: skip(2); break;
        case 15: skip(3); break;
        case INTEGER: case 4: case 9: case METHOD: case 11: case NAME_AND_TYPE: case 17: case 18: skip(4); break;
        case 5: case 6: skip(8); index++; break;
        default: throw new IOException("an unknown kind of constant");
      }
    }
    poolEnd = in.position();
    skip(2);
    name = text(in.getChar(pool[u2()]));
  }

  /** The methods get the places from `first` on. Null if the class would get too large. */
  byte[] rewrite(int first) throws IOException {
    int agent = constant(CLASS, constant("java/forkspec/Agent"));
    hit = constant(METHOD, agent << 16 | constant(NAME_AND_TYPE, constant("hit") << 16 | constant("(I)V")));

    skip(2);
    skip(2 * u2());
    for (int fields = u2(); fields > 0; fields--) {
      skip(6);
      for (int attributes = u2(); attributes > 0; attributes--) skipAttribute();
    }
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(body);
    out.write(bytes, poolEnd, in.position() - poolEnd);
    for (int count = copy2(out); count > 0; count--) method(out, first);
    out.write(bytes, in.position(), in.remaining());
    for (int attributes = u2(); attributes > 0; attributes--) {
      int start = in.position();
      if (skipAttribute().equals("SourceFile")) source = text(in.getChar(start + 6));
    }
    if (overflows || constants > MOST) return null;

    ByteBuffer whole = ByteBuffer.allocate(poolEnd + newConstants.size() + body.size());
    whole.put(bytes, 0, poolEnd).put(newConstants.toByteArray()).put(body.toByteArray());
    return whole.putChar(8, (char) constants).array();
  }

  private void method(DataOutputStream out, int first) throws IOException {
    int access = copy2(out);
    String method = text(copy2(out));
    copy2(out);
    for (int attributes = copy2(out); attributes > 0; attributes--) {
      int start = in.position();
      if (!text(u2()).equals("Code")) {
        skip(in.getInt());
        out.write(bytes, start, in.position() - start);
        continue;
      }
      skip(4);
      StringBuilder lines = new StringBuilder();
      byte[] code = code(first + methods.size(), lines);
      // What the compiler made up, with no line, is in no function.
      if (lines.length() == 0 && (access & SYNTHETIC) != 0 && !method.startsWith("lambda$")) {
        out.write(bytes, start, in.position() - start);
      } else {
        methods.add(method + ":" + lines);
        attribute(out, in.getChar(start), code);
      }
    }
  }

  private byte[] code(int place, StringBuilder lines) throws IOException {
    ByteArrayOutputStream code = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(code);
    out.writeShort(Math.max(1, u2()));
    copy2(out);
    int length = in.getInt();
    overflows |= length + SHIFT > MOST;
    out.writeInt(length + SHIFT);
    out.writeByte(LDC_W);
    out.writeShort(constant(INTEGER, place));
    out.writeByte(INVOKESTATIC);
    out.writeShort(hit);
    out.writeShort(0); // Two times "nop".
    out.write(bytes, in.position(), length);
    skip(length);
    for (int handlers = copy2(out); handlers > 0; handlers--) {
      for (int offsets = 3; offsets > 0; offsets--) out.writeShort(u2() + SHIFT);
      copy2(out);
    }
    for (int attributes = copy2(out); attributes > 0; attributes--) {
      int kind = u2(), size = in.getInt();
      ByteArrayOutputStream table = new ByteArrayOutputStream();
      DataOutputStream entries = new DataOutputStream(table);
      switch (text(kind)) {
        case "StackMapTable": frames(entries); break;
        case "LineNumberTable": lines(entries, lines); break;
        case "LocalVariableTable": case "LocalVariableTypeTable": variables(entries); break;
        default: // The JVM doesn't read it.
          entries.write(bytes, in.position(), size);
          skip(size);
      }
      attribute(out, kind, table.toByteArray());
    }
    return code.toByteArray();
  }

  private void lines(DataOutputStream out, StringBuilder lines) throws IOException {
    for (int count = copy2(out); count > 0; count--) {
      int start = u2();
      out.writeShort(start == 0 ? 0 : start + SHIFT);
      lines.append(lines.length() == 0 ? "" : ",").append(copy2(out));
    }
  }

  private void variables(DataOutputStream out) throws IOException {
    for (int count = copy2(out); count > 0; count--) {
      int start = u2(), length = u2();
      out.writeShort(start == 0 ? 0 : start + SHIFT);
      out.writeShort(start == 0 ? length + SHIFT : length);
      for (int rest = 3; rest > 0; rest--) copy2(out);
    }
  }

  /** Each frame's offset counts from the one before, so only the first moves. All get the long form. */
  private void frames(DataOutputStream out) throws IOException {
    for (int count = copy2(out), shift = SHIFT; count > 0; count--, shift = 0) {
      int kind = u1();
      if (kind >= 128 && kind < 247) throw new IOException("an unknown kind of frame");
      int offset = kind < 128 ? kind % 64 : u2();
      kind = kind < 64 ? 251 : kind < 128 ? 247 : kind;
      out.writeByte(kind);
      out.writeShort(offset + shift);
      if (kind == 255) {
        types(out, copy2(out));
        types(out, copy2(out));
      } else {
        types(out, kind == 247 ? 1 : kind - 251);
      }
    }
  }

  private void types(DataOutputStream out, int count) throws IOException {
    for (; count > 0; count--) {
      int tag = u1();
      out.writeByte(tag);
      // A class, or the offset of the "new" that made the value.
      if (tag == 7 || tag == 8) out.writeShort(u2() + (tag == 8 ? SHIFT : 0));
    }
  }

  private static void attribute(DataOutputStream out, int kind, byte[] content) throws IOException {
    out.writeShort(kind);
    out.writeInt(content.length);
    out.write(content);
  }

  private int constant(String text) throws IOException {
    newConstants.write(UTF8);
    new DataOutputStream(newConstants).writeUTF(text);
    return constants++;
  }

  private int constant(int tag, int value) throws IOException {
    DataOutputStream out = new DataOutputStream(newConstants);
    out.writeByte(tag);
    if (tag == CLASS) out.writeShort(value);
    else out.writeInt(value);
    return constants++;
  }

  private String text(int index) throws IOException {
    return new DataInputStream(new ByteArrayInputStream(bytes, pool[index], bytes.length - pool[index])).readUTF();
  }

  /** Gives its name. */
  private String skipAttribute() throws IOException {
    String kind = text(u2());
    skip(in.getInt());
    return kind;
  }

  private int copy2(DataOutputStream out) throws IOException {
    int value = u2();
    out.writeShort(value);
    return value;
  }

  private void skip(int count) {
    in.position(in.position() + count);
  }

  private int u1() {
    return in.get() & 0xff;
  }

  private int u2() {
    return in.getChar();
  }
}
