package org.apache.iceberg.data;

import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.io.FileWriterFactory;

/** Lives in Iceberg's package because the builder is package-private in 1.8.1. */
public class WriterFactories {
  public static FileWriterFactory<Record> of(Table table, FileFormat format, Schema keys) {
    var builder = new GenericFileWriterFactory.Builder(table).dataFileFormat(format).deleteFileFormat(format);
    if (keys != null) {
      builder.equalityDeleteRowSchema(keys);
      builder.equalityFieldIds(keys.columns().stream().mapToInt(field -> field.fieldId()).toArray());
    }
    return builder.build();
  }
}
