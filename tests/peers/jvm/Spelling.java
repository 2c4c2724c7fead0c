import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.Row;

/** Converts values to and from the spelling of `calve --format jsonl`. spelling.py is its twin. */
class Spelling {
  static Object ofIceberg(Type type, Object value) {
    if (value instanceof Record record) {
      var object = new LinkedHashMap<String, Object>();
      type.asStructType().fields().forEach(f -> object.put(f.name(), ofIceberg(f.type(), record.getField(f.name()))));
      return object;
    } else if (value instanceof List<?> list) {
      return list.stream().map(item -> ofIceberg(type.asListType().elementType(), item)).toList();
    } else if (value instanceof Map<?, ?> map) {
      var object = new LinkedHashMap<String, Object>();
      var types = type.asMapType();
      map.forEach((k, v) -> object.put(key(ofIceberg(types.keyType(), k)), ofIceberg(types.valueType(), v)));
      return object;
    } else if (value instanceof byte[] bytes && type.typeId() == Type.TypeID.UUID) {
      // A file that does not annotate its UUIDs gives bare bytes.
      var halves = ByteBuffer.wrap(bytes);
      return new UUID(halves.getLong(), halves.getLong()).toString();
    } else if (value instanceof ByteBuffer buffer && type.typeId() == Type.TypeID.UUID) {
      var halves = buffer.duplicate();
      return new UUID(halves.getLong(), halves.getLong()).toString();
    }
    return scalar(value, type.toString().endsWith("_ns") ? 9 : 6);
  }

  static Object ofSpark(Object value) {
    var object = new LinkedHashMap<String, Object>();
    if (value instanceof Row row) {
      String[] names = row.schema().fieldNames();
      for (int i = 0; i < names.length; i++) {
        object.put(names[i], ofSpark(row.get(i)));
      }
      return object;
    } else if (value instanceof scala.collection.Map<?, ?> map) {
      for (var entries = map.iterator(); entries.hasNext(); ) {
        var entry = entries.next();
        object.put(key(ofSpark(entry._1())), ofSpark(entry._2()));
      }
      return object;
    } else if (value instanceof scala.collection.Iterable<?> items) {
      var list = new ArrayList<Object>();
      for (var each = items.iterator(); each.hasNext(); ) {
        list.add(ofSpark(each.next()));
      }
      return list;
    }
    return scalar(value, 6);
  }

  private static String key(Object spelled) {
    return spelled instanceof String text ? text : Bridge.JSON.valueToTree(spelled).toString();
  }

  private static Object scalar(Object value, int digits) {
    if (value instanceof Float || value instanceof Double) {
      return Double.isFinite(((Number) value).doubleValue()) ? value : value.toString();
    } else if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    } else if (value == null || value instanceof Boolean || value instanceof Number) {
      return value;
    } else if (value instanceof ByteBuffer buffer) {
      byte[] bytes = new byte[buffer.remaining()];
      buffer.duplicate().get(bytes);
      return scalar(bytes, digits);
    } else if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    } else if (value instanceof LocalTime time) {
      String clock = String.format("%02d:%02d:%02d", time.getHour(), time.getMinute(), time.getSecond());
      return time.getNano() == 0 ? clock : clock + "." + String.format("%09d", time.getNano()).substring(0, digits);
    } else if (value instanceof LocalDateTime moment) {
      return moment.toLocalDate() + "T" + scalar(moment.toLocalTime(), digits);
    } else if (value instanceof OffsetDateTime moment) {
      return scalar(moment.toInstant(), digits);
    } else if (value instanceof Instant instant) {
      return scalar(LocalDateTime.ofInstant(instant, ZoneOffset.UTC), digits) + "+00:00";
    }
    return value.toString();
  }

  static Object parse(Type type, JsonNode node) {
    if (node == null || node.isNull()) {
      return null;
    } else if (type.isStructType()) {
      var record = GenericRecord.create(type.asStructType());
      type.asStructType().fields().forEach(f -> record.setField(f.name(), parse(f.type(), node.get(f.name()))));
      return record;
    } else if (type.isListType()) {
      var list = new ArrayList<Object>();
      node.forEach(item -> list.add(parse(type.asListType().elementType(), item)));
      return list;
    } else if (type.isMapType()) {
      var map = new LinkedHashMap<Object, Object>();
      Types.MapType types = type.asMapType();
      node.fields()
          .forEachRemaining(e -> map.put(parseText(types.keyType(), e.getKey()), parse(types.valueType(), e.getValue())));
      return map;
    }
    return parseText(type, node.asText());
  }

  private static Object parseText(Type type, String text) {
    return switch (type.typeId().name()) {
      case "BOOLEAN" -> Boolean.valueOf(text);
      case "INTEGER" -> Integer.valueOf(text);
      case "LONG" -> Long.valueOf(text);
      case "FLOAT" -> Float.valueOf(text);
      case "DOUBLE" -> Double.valueOf(text);
      case "DECIMAL" -> new BigDecimal(text);
      case "STRING" -> text;
      case "UUID" -> UUID.fromString(text);
      case "FIXED" -> HexFormat.of().parseHex(text);
      case "BINARY", "GEOMETRY", "GEOGRAPHY" -> ByteBuffer.wrap(HexFormat.of().parseHex(text));
      case "DATE" -> LocalDate.parse(text);
      case "TIME" -> LocalTime.parse(text);
      case "TIMESTAMP", "TIMESTAMP_NANO" ->
          type.toString().startsWith("timestamptz") ? OffsetDateTime.parse(text) : LocalDateTime.parse(text);
      default -> throw new IllegalArgumentException("cannot write a value of type " + type);
    };
  }
}
