import java.util.Random;

import org.HdrHistogram.Histogram;
import org.HdrHistogram.HistogramLogWriter;

/** Prints a log of the reference's making: ten seconds of long-tailed values, from a seed. */
public class HdrLogWriter {
    public static void main(String[] arguments) {
        var random = new Random(Long.parseLong(arguments[0]));
        var writer = new HistogramLogWriter(System.out);
        writer.outputLogFormatVersion();
        writer.outputStartTime(1_700_000_000_000L);
        writer.outputBaseTime(1_700_000_000_000L);
        writer.outputLegend();
        for (int second = 0; second < 10; second++) {
            var histogram = new Histogram(1, (1L << 48) - 1, 3);
            for (int i = 0; i < 20_000; i++)
                histogram.recordValue((long) Math.exp(13 + 2 * random.nextGaussian()));
            writer.outputIntervalHistogram(second, second + 1, histogram);
        }
    }
}
