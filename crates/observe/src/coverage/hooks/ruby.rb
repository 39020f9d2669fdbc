# Loaded before the service's own code, in every Ruby process.
#
# A process reports when the runner sends it SIGURG, and as it ends. It loads no gem, not even
# json, since the service may need another version.
module ForkspecCoverage
  LOG = "/.forkspec/coverage/log"
  LIBRARIES = %r{/lib/ruby/|/gems/|\A/\.forkspec/}
  # The service may replace these with mocks, and `watch_reads` replaces one.
  OPEN = IO.method(:sysopen)
  REAL_PATH = File.method(:realpath)

  class << self
    def start
      @files = {}
      @counted = {}
      @shared = false
      announce
      trap("URG") { report }
      # Finalizers run after all `at_exit` blocks, and after other threads have ended.
      ObjectSpace.define_finalizer(@lifetime = Object.new, proc { report(last: true) })
      unless RUBY_ENGINE == "ruby" && Process.respond_to?(:_fork)
        return give_up("ruby() needs CRuby 3.1 or later, and this is #{RUBY_ENGINE} #{RUBY_VERSION}")
      end

      require "coverage.so"
      watch_processes
      Coverage.start(lines: true)
      # Bundler comes first, and loads what a gemspec requires.
      $LOADED_FEATURES.each { |path| read(path) }
      TracePoint.new(:script_compiled) { |event| compiled(event.instruction_sequence) unless event.eval_script }.enable
      watch_reads
      watch_coverage
    rescue StandardError, LoadError => error
      give_up("a Ruby process can't report: #{error.message}")
    end

    def announce
      log(%("type":"start","pid":#{Process.pid}))
    end

    def report(last: false)
      counts = @shared || @files.empty? ? {} : Coverage.peek_result
      # A compile cache may give Ruby code that has no counters.
      changed = @files.to_a.map { |name, path| [name, path, counts.dig(name, :lines) || :whole] }
      changed.reject! { |name, _, lines| @counted[name] == lines }
      records = changed.map { |name, path, lines| lines == :whole ? whole(path) : hits(path, lines, @counted[name]) }
      log(*records, %("type":"scripts","pid":#{Process.pid},"last":#{last}))
      changed.each { |name, _, lines| @counted[name] = lines }
    rescue StandardError => error
      give_up("a Ruby process can't report: #{error.message}")
    end

    # The runner sees every open, but can't tell those of `require` from the others.
    def read(given)
      name = given.respond_to?(:to_path) ? given.to_path : given
      return unless name.is_a?(String) && !name.b.match?(LIBRARIES) && !name.start_with?("/proc/", "/sys/", "/dev/")
      return unless [".rb", ".rake", ".ru", ""].include?(File.extname(name)) && File.file?(name)
      # Sinatra reads the app's file for the templates after `__END__`, which are outside every function.
      return if caller_locations(1, 6).any? { |frame| frame.base_label == "inline_templates=" }

      log(%("type":"open","texts":[[#{quote(REAL_PATH.call(name))},1]]))
    rescue SystemCallError, ArgumentError
      # The service's own call says what is wrong with the path.
    end

    # Ruby has one set of counters, which the service now gets.
    def hand_over(call)
      return if @shared

      @shared = true
      give_up("a tool such as SimpleCov has taken over Ruby's Coverage")
      Coverage.result if %i[start setup].include?(call)
    end

    private

    def compiled(code)
      path = code.absolute_path
      return if path.nil? || path.b.match?(LIBRARIES)

      # A second load drops the counters of the first, whose code may run on.
      earlier = @files[code.path]
      log(whole(earlier), whole(path)) if earlier
      @counted.delete(code.path)
      @files[code.path] = path
    end

    def whole(path)
      %("type":"lines","file":#{quote(path)},"whole":true)
    end

    def hits(path, lines, before)
      before = nil unless before.is_a?(Array) && before.size == lines.size
      all = lines.each_index.select { |index| lines[index] }
      ran = all.map { |index| [index + 1, lines[index] - (before&.at(index) || 0)] }.select { |_, count| count > 0 }
      %("type":"lines","file":#{quote(path)},"hits":#{ran}#{%(,"all":#{all.map(&:succ)}) unless before})
    end

    def watch_processes
      # Others wrap `_fork` with `prepend`, so this one is innermost and comes first in the child.
      around(Process.singleton_class, :_fork) { |&call| call.call.tap { |pid| announce if pid == 0 } }
      [Kernel, Kernel.singleton_class, Process.singleton_class].product(%i[exit! exec daemon]) do |owner, name|
        around(owner, name) do |&call|
          report(last: true)
          call.call
        ensure
          announce
        end
      end
    end

    def watch_reads
      readers = { IO.singleton_class => %i[read binread readlines foreach sysopen copy_stream], File => [:initialize] }
      readers.merge(Kernel => [:open], Kernel.singleton_class => [:open]).each do |owner, names|
        names.each do |name|
          around(owner, name) do |path, &call|
            read(path)
            call.call
          end
        end
      end
    end

    def watch_coverage
      %i[start setup result suspend].each do |name|
        around(Coverage.singleton_class, name) do |&call|
          hand_over(name)
          call.call
        end
      end
    end

    # It redefines the method, since a `prepend` would loop with a library's `alias_method`.
    def around(owner, name, &wrapper)
      hidden = owner.private_method_defined?(name, false)
      return unless hidden || owner.method_defined?(name, false)

      original = owner.instance_method(name)
      # Ruby then gives no warning.
      owner.alias_method(name, name)
      owner.define_method(name) do |*arguments, &block|
        wrapper.call(arguments.first) { original.bind_call(self, *arguments, &block) }
      end
      owner.send(:ruby2_keywords, name)
      owner.send(:private, name) if hidden
    end

    def give_up(why)
      log(%("type":"unknown","why":#{quote(why)}))
    end

    def quote(text)
      plain = text.dup.force_encoding("UTF-8").scrub
      %("#{plain.gsub(/["\\\x00-\x1f]/) { |character| format('\u%04x', character.ord) }}")
    end

    # The log isn't kept open, since daemons close what they don't know.
    def log(*records)
      file = IO.for_fd(OPEN.call(LOG, File::WRONLY | File::APPEND), "ab")
      file.syswrite(records.map { |record| "{#{record}}\n" }.join)
    rescue SystemCallError
      # The runner sees a process that doesn't answer.
    ensure
      file&.close
    end
  end

  start
end
