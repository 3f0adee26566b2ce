import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.StringJoiner;
import java.util.zip.DataFormatException;

import org.HdrHistogram.Histogram;

/**
 * Asks the reference HdrHistogram what encoded histograms hold. Each line of standard input is one,
 * in base64. Each line of output is its count, then its value at each percentile in the arguments.
 */
public class HdrOracle {
    public static void main(String[] percentiles) throws IOException, DataFormatException {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            var bytes = ByteBuffer.wrap(Base64.getDecoder().decode(line));
            var histogram = Histogram.decodeFromCompressedByteBuffer(bytes, 0);
            var figures = new StringJoiner(" ").add(Long.toString(histogram.getTotalCount()));
            for (String percent : percentiles) {
                long value = histogram.getValueAtPercentile(Double.parseDouble(percent));
                figures.add(Long.toString(value));
            }
            System.out.println(figures);
        }
    }
}
