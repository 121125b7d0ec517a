import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;

/** The JDBC driver of Metabase and DBeaver against `serve --postgres` on the sample lake. tests/suite/postgres starts it. */
class WithJdbc {
    static Connection db;

    public static void main(String[] args) throws Exception {
        // The driver asks for this zone at login, and the server keeps to UTC.
        TimeZone.setDefault(TimeZone.getTimeZone("Asia/Tokyo"));
        var url = "jdbc:postgresql://%s:%s/vulnlake?gssEncMode=disable".formatted(System.getenv("PGHOST"), System.getenv("PGPORT"));
        db = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"));
        theCatalogIsDescribed();
        binaryResultsEqualTextOnes();
        valuesComeBackAsTheyWent();
        aReadOnlyTransactionFetchesInParts();
        theConnectionOutlivesACancel();
    }

    static void theCatalogIsDescribed() throws SQLException {
        var catalog = db.getMetaData();
        equal(column(catalog.getSchemas(), "TABLE_SCHEM"), List.of("information_schema", "pg_catalog", "public"));
        equal(column(catalog.getTables(null, "public", "ke_", null), "TABLE_TYPE"), List.of("TABLE"));
        var column = catalog.getColumns(null, "public", "advisory\\_canonical", "aliases");
        column.next();
        equal(column.getInt("DATA_TYPE"), Types.ARRAY);
        equal(column.getString("COLUMN_DEF"), null);
        equal(column.getString("REMARKS").isEmpty(), false);
        equal(column(catalog.getTypeInfo(), "TYPE_NAME").containsAll(List.of("text", "timestamptz", "_text")), true);
        for (var absent : List.of(
                catalog.getPrimaryKeys(null, "public", "kev"),
                catalog.getImportedKeys(null, "public", "kev"),
                catalog.getExportedKeys(null, "public", "kev"),
                catalog.getIndexInfo(null, "public", "kev", false, true),
                catalog.getUDTs(null, "public", "%", null),
                catalog.getProcedures(null, "public", "%"),
                catalog.getFunctions(null, "public", "%"))) {
            equal(absent.next(), false);
        }
    }

    /** From its fifth run, a statement is prepared on the server and its results are binary. */
    static void binaryResultsEqualTextOnes() throws SQLException {
        for (var source : List.of("advisory_canonical", "advisory_affected", "kev", "sync_metrics", "commit_log",
                "(select 1.25::decimal(5, 2), 2::real, 3::smallint, [1, 2], [1.5], time '01:02:03', timestamp '1969-01-01')")) {
            var statement = db.prepareStatement("select * from " + source + " where 1 = ?");
            statement.setInt(1, 1);
            var text = rows(statement.executeQuery());
            equal(text.isEmpty(), false);
            for (int run = 0; run < 6; run++) {
                equal(rows(statement.executeQuery()), text);
            }
        }
    }

    static void valuesComeBackAsTheyWent() throws SQLException {
        var time = OffsetDateTime.parse("2024-02-29T01:02:03.456789Z");
        for (var value : List.of(true, -7, 1L << 40, 1.5, "it's; \u00e9", time.toLocalDate(), time.toLocalDateTime(), time)) {
            var statement = db.prepareStatement("select ?");
            statement.setObject(1, value);
            for (int run = 0; run < 7; run++) {
                var result = statement.executeQuery();
                result.next();
                equal(result.getObject(1, value.getClass()), value);
            }
        }
        var statement = db.prepareStatement("select canonical_id from advisory_canonical"
                + " where canonical_id = any(?) and published_at = ? and cvss_score > ? and published_at > ? limit ?");
        statement.setArray(1, db.createArrayOf("text", new String[] {"CVE-1970-0001", "a,b"}));
        var published = db.createStatement().executeQuery("select published_at from advisory_canonical where is_kev");
        published.next();
        statement.setTimestamp(2, published.getTimestamp(1));
        statement.setBigDecimal(3, new BigDecimal("1.5"));
        statement.setDate(4, java.sql.Date.valueOf("1970-01-02"));
        statement.setInt(5, 10);
        for (int run = 0; run < 7; run++) {
            equal(column(statement.executeQuery(), "canonical_id"), List.of("CVE-1970-0001"));
        }
        statement = db.prepareStatement("select cve_id from kev where date_added = ?");
        statement.setDate(1, java.sql.Date.valueOf("2026-03-16"));
        equal(column(statement.executeQuery(), "cve_id"), List.of("CVE-1970-0001"));
    }

    static void aReadOnlyTransactionFetchesInParts() throws SQLException {
        db.setReadOnly(true);
        db.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
        db.setAutoCommit(false);
        var statement = db.createStatement();
        statement.setFetchSize(100);
        // No client could wait for all of these.
        var endless = statement.executeQuery("select value from generate_series(1, 1000000000000000)");
        for (int row = 0; row < 250; row++) {
            equal(endless.next(), true);
        }
        equal(column(db.createStatement().executeQuery("show transaction_read_only"), "transaction_read_only"), List.of("on"));
        equal(rows(statement.executeQuery("select value from generate_series(1, 300)")).size(), 300);
        equal(failure(() -> statement.executeUpdate("delete from kev")), "25006");
        db.rollback();
        db.setAutoCommit(true);
    }

    static void theConnectionOutlivesACancel() throws SQLException {
        var statement = db.createStatement();
        // The driver sends a cancel request when this time is up.
        statement.setQueryTimeout(1);
        equal(failure(() -> statement.execute("select sum(value % 7) from generate_series(1, 1000000000000000)")), "57014");
        equal(db.isValid(60), true);
    }

    static List<String> column(ResultSet result, String name) throws SQLException {
        var values = new ArrayList<String>();
        while (result.next()) {
            values.add(result.getString(name));
        }
        return values;
    }

    static Set<List<Object>> rows(ResultSet result) throws SQLException {
        var rows = new HashSet<List<Object>>();
        while (result.next()) {
            var row = new ArrayList<>();
            for (int column = 1; column <= result.getMetaData().getColumnCount(); column++) {
                var value = result.getObject(column);
                row.add(value instanceof Array array ? Arrays.asList((Object[]) array.getArray()) : value);
            }
            rows.add(row);
        }
        return rows;
    }

    /** The SQLSTATE with which `work` fails. */
    static String failure(Callable<?> work) {
        try {
            return "no failure: " + work.call();
        } catch (Exception error) {
            return error instanceof SQLException refused ? refused.getSQLState() : error.toString();
        }
    }

    static void equal(Object found, Object expected) {
        if (!Objects.equals(found, expected)) {
            throw new AssertionError("expected " + expected + ", found " + found);
        }
    }
}
