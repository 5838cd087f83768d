package io.retryd.spring;

import org.springframework.beans.DirectFieldAccessor;

/** Reads what the application has configured where Spring has no public getter. */
final class Fields {
  private Fields() {}

  @SuppressWarnings("unchecked") // The caller knows the field's type.
  static <T> T read(Object owner, String name) {
    return (T) new DirectFieldAccessor(owner).getPropertyValue(name);
  }
}
