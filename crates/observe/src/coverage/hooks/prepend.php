<?php
// Runs before each request and script, and reports as that ends.

namespace Forkspec;

final class Coverage
{
    const LOG = '/.forkspec/coverage/log';

    private static $kept = [];
    private static $pid;
    private static $announced = false;
    private static $counting = false;
    private static $lacks;
    private $onDestruction;

    public static function start()
    {
        self::$pid = getmypid();
        // Until a script writes to the log, the runner takes it for a process with no hook, and
        // all that it opens counts whole. So it may be killed, or never end. But a server gets
        // files from OPcache without opening them, and the runner must wait for its report.
        if (PHP_SAPI !== 'cli' || ini_get('opcache.file_cache')) {
            self::$announced = true;
            self::log([['type' => 'request', 'pid' => self::$pid]]);
        }
        if (!extension_loaded('pcov') || !ini_get('pcov.enabled')) {
            self::$lacks = 'the PHP extension pcov: install the package php-pcov, or run `pecl install pcov` and turn it on';
        } elseif (!intval(ini_get('opcache.optimization_level'), 0) && !self::hasRouter()) {
            self::$counting = true;
            \pcov\start();
            self::first();
        }
        self::reportAtTheEnd();
    }

    /** The `auto_prepend_file` that this file replaces. */
    public static function hidden()
    {
        $hidden = '';
        foreach (array_merge([php_ini_loaded_file()], explode(',', (string) php_ini_scanned_files())) as $file) {
            $file = trim((string) $file);
            $text = $file === '' || dirname($file) === __DIR__ ? '' : (string) @file_get_contents($file);
            if (preg_match('/^[ \t]*auto_prepend_file[ \t]*=[ \t]*\S/m', $text)) {
                $hidden = @parse_ini_string($text)['auto_prepend_file'] ?? $hidden;
            }
        }
        return $hidden;
    }

    /** PHP calls the shutdown functions, and then destroys objects in the order in which they were made. */
    private static function reportAtTheEnd()
    {
        self::$kept['first'] = new self(function () {
            self::$kept['last'] = new self(function () {
                self::report();
            });
        });
        // After some fatal errors it destroys none.
        self::$kept['probe'] = new self(function () {
            self::$kept['destroys'] = true;
        });
        register_shutdown_function('register_shutdown_function', function () {
            unset(self::$kept['probe']);
            if (!isset(self::$kept['destroys'])) {
                self::report();
            }
        });
    }

    private function __construct($onDestruction)
    {
        $this->onDestruction = $onDestruction;
    }

    public function __destruct()
    {
        ($this->onDestruction)();
    }

    /** That of `php -S` may have run already. */
    private static function hasRouter()
    {
        $script = realpath($_SERVER['SCRIPT_FILENAME'] ?? '');
        return PHP_SAPI === 'cli-server' && array_diff(get_included_files(), [__FILE__, $script]);
    }

    /** Unless pcov saw both of these, the service has cleared or stopped it. */
    private static function first()
    {
        return __LINE__;
    }

    private static function last()
    {
        return __LINE__;
    }

    private static function report()
    {
        $files = preg_grep('~/vendor/|^/\.forkspec/|://~', get_included_files(), PREG_GREP_INVERT);
        $counts = self::$counting && self::finish() && !self::mayHaveForked() ? self::collect($files) : [];
        $records = self::$lacks ? [['type' => 'lines', 'lacks' => self::$lacks]] : [];
        foreach ($files as $file) {
            $record = ['type' => 'lines', 'file' => $file];
            if (!isset($counts[$file])) {
                $records[] = $record + ['whole' => true];
                continue;
            }
            // Apart from the hits, since the runner keeps a repeated record once.
            $records[] = $record + ['all' => array_keys($counts[$file])];
            foreach (array_keys($counts[$file], 1, true) as $line) {
                $record['hits'][] = [$line, 1];
            }
            $records[] = $record;
        }
        if (self::$announced && getmypid() === self::$pid) {
            $records[] = ['type' => 'request', 'pid' => self::$pid, 'last' => true];
        }
        self::log($records);
    }

    /** Takes PHP's next steps early, since they may call the service's code. Tells if it could. */
    private static function finish()
    {
        $calls = function () {
            return array_diff(ob_list_handlers(), ['default output handler', 'zlib output compression']);
        };
        while ($calls() && ob_get_status()['flags'] & PHP_OUTPUT_HANDLER_REMOVABLE && ob_end_flush());
        if (function_exists('session_status') && session_status() === PHP_SESSION_ACTIVE) {
            session_write_close();
        }
        return !$calls();
    }

    /** A child has its parent's files, and may be killed unseen. */
    private static function mayHaveForked()
    {
        $forks = function ($text) {
            return stripos((string) $text, 'pcntl_fork') !== false;
        };
        $canFork = PHP_SAPI === 'cli' && function_exists('pcntl_fork');
        foreach ($canFork ? array_diff(get_included_files(), [__FILE__]) : [] as $file) {
            // The second look is slower, and leaves out comments.
            if ($forks(@file_get_contents($file)) && $forks(@php_strip_whitespace($file))) {
                return true;
            }
        }
        return false;
    }

    private static function collect($files)
    {
        $last = self::last();
        \pcov\stop();
        $counts = \pcov\collect(\pcov\inclusive, array_merge($files, [__FILE__]));
        $own = $counts[__FILE__] ?? [];
        return ($own[self::first()] ?? 0) === 1 && ($own[$last] ?? 0) === 1 ? $counts : [];
    }

    private static function log($records)
    {
        $text = '';
        foreach ($records as $record) {
            $text .= json_encode($record, JSON_INVALID_UTF8_SUBSTITUTE | JSON_UNESCAPED_SLASHES) . "\n";
        }
        // If this fails, the runner sees a process with no hook, or a request with no report.
        @file_put_contents(self::LOG, $text, FILE_APPEND);
    }
}

Coverage::start();
if (($forkspecHidden = Coverage::hidden()) !== '') {
    require $forkspecHidden;
}
unset($forkspecHidden);
